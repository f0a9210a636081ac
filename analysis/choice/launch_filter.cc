#include "analysis/choice/launch_filter.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/codec.h"
#include "base/strings.h"

namespace purlin {

absl::StatusOr<LaunchFilter> LaunchFilter::Parse(const std::vector<std::string>& dispatches,
                                                 const std::vector<std::string>& gpus) {
  LaunchFilter filter;
  filter.parsed_from_ = {dispatches, gpus};
  for (const std::string& text : RejoinIdWords(dispatches))
    RETURN_IF_ERROR(filter.AddDispatches(text));
  for (const std::string& text : RejoinIdWords(gpus)) RETURN_IF_ERROR(filter.AddGpus(text));
  const auto has_upper_bound = [](const std::string& text) { return Contains(text, "<"); };
  if (std::ranges::any_of(dispatches, has_upper_bound)) RETURN_IF_ERROR(filter.CheckBounds());
  return filter;
}

void LaunchFilter::Encode(Encoder& encoder) const { encoder.Put(parsed_from_); }

void LaunchFilter::Decode(Decoder& decoder) {
  decoder.Get(parsed_from_);
  absl::StatusOr<LaunchFilter> filter = Parse(parsed_from_.first, parsed_from_.second);
  if (!filter.ok()) return decoder.Fail();
  *this = *std::move(filter);
}

absl::Status LaunchFilter::AddDispatches(const std::string& text) {
  if (const std::optional<std::vector<IdRange>> list = ParseIdList(text)) {
    for (const IdRange& range : *list) {
      if (range.first > range.last)
        return InvalidArgument("--dispatch '%s' is an empty range", text);
      if (range.single) ids_.insert(range.first);
      if (!range.single) ranges_.push_back(range);
    }
    return absl::OkStatus();
  }
  // Without these signs it would be an expression that no number matches, and pass unnoticed. With
  // two dots between digits, it was meant as a range.
  static constexpr LazyRE2 kDottedRange = {R"(\d\.\.+\d)"};
  const bool is_expression = text.find_first_of(R"(.^$*+?()[{|\)") != std::string::npos &&
                             !RE2::PartialMatch(text, *kDottedRange);
  auto pattern = std::make_shared<const RE2>(std::string(Trim(text)), RE2::Quiet);
  if (!is_expression || !pattern->ok()) {
    return InvalidArgument(
        "--dispatch '%s' is no ID, range or regular expression%s; write 5,7 or 3-7 or > 9", text,
        pattern->ok() ? "" : StrCat(": ", pattern->error()));
  }
  patterns_.push_back(std::move(pattern));
  return absl::OkStatus();
}

absl::Status LaunchFilter::AddGpus(const std::string& text) {
  constexpr int64_t kMaxGpusInRange = 1024;  // each is listed, and no node has so many
  const std::vector<IdRange> list = ParseIdList(text).value_or(std::vector<IdRange>());
  const auto is_listable = [&](const IdRange& range) {
    return range.first <= range.last && range.last - range.first < kMaxGpusInRange;
  };
  if (list.empty() || !std::ranges::all_of(list, is_listable))
    return InvalidArgument("--gpu-id takes the numbers of table 0.2, not '%s'", text);
  for (const IdRange& range : list) {
    for (int64_t gpu = range.first; gpu <= range.last; ++gpu) gpus_.insert(gpu);
  }
  return absl::OkStatus();
}

// Whoever writes "> 3 < 9" means those between, but would get every dispatch.
absl::Status LaunchFilter::CheckBounds() const {
  int64_t from = IdRange::kOpen;
  int64_t up_to = -1;
  for (const IdRange& range : ranges_) {
    if (range.last == IdRange::kOpen) from = std::min(from, range.first);
    if (range.last != IdRange::kOpen && range.first == 0) up_to = std::max(up_to, range.last);
  }
  if (from > up_to) return absl::OkStatus();
  return InvalidArgument(
      "--dispatch keeps a launch that fits either bound, which all do; for those between, write "
      "%d-%d",
      from, up_to);
}

bool LaunchFilter::Keeps(int64_t id, int64_t gpu) const {
  if (!gpus_.empty() && !gpus_.contains(gpu)) return false;
  if (!HasDispatches() || ids_.contains(id)) return true;
  return std::ranges::any_of(ranges_, [&](const IdRange& range) { return range.Holds(id); }) ||
         std::ranges::any_of(
             patterns_, [&](const auto& pattern) { return RE2::FullMatch(StrCat(id), *pattern); });
}

LaunchIds LaunchIds::Of(const Rank& rank, const LaunchFilter& filter) {
  LaunchIds found;
  if (filter.KeepsAll()) return found;
  for (const Launch& launch : rank.launches) {
    found.lowest = std::min(found.lowest, launch.id);
    found.highest = std::max(found.highest, launch.id);
    if (filter.ids().contains(launch.id)) found.named.insert(launch.id);
  }
  for (const LaunchSite& site : rank.sites) {
    if (site.gpu != kNullInt) found.gpus.insert(site.gpu);
  }
  return found;
}

void LaunchIds::Merge(LaunchIds& other) {
  lowest = std::min(lowest, other.lowest);
  highest = std::max(highest, other.highest);
  named.merge(other.named);
  gpus.merge(other.gpus);
}

absl::Status LaunchIds::Check(const LaunchFilter& filter, bool any_kept) const {
  if (lowest > highest) {
    return any_kept ? absl::OkStatus() : FailedPrecondition("the source holds no kernel launches");
  }
  const std::string known = StrCat(
      "table 0.2 has dispatch IDs from ", lowest, " to ", highest, ", and ",
      gpus.empty() ? "no GPU IDs"
                   : "the GPU IDs " + ListRanges(std::vector<int64_t>(gpus.begin(), gpus.end())));
  for (const int64_t id : filter.ids()) {
    if (!named.contains(id)) return NotFound("--dispatch %d names no launch; %s", id, known);
  }
  return any_kept ? absl::OkStatus()
                  : NotFound("--dispatch and --gpu-id leave no launch; %s", known);
}

}  // namespace purlin
