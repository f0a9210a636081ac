#include "ingest/formats/merged_trace.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "base/strings.h"
#include "ingest/parallel_ranks.h"
#include "ingest/paths.h"

namespace purlin {
namespace {

// Enough for 16,384 ranks. Pairing tracks by overlap takes time in the square of their number.
constexpr size_t kMaxTracks = 1 << 15;
constexpr std::string_view kDecimalDigits = "0123456789";

std::string_view BeforeLastNumber(std::string_view text) {
  return text.substr(0, text.find_last_not_of(kDecimalDigits) + 1);
}

std::string_view AfterFirstNumber(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kDecimalDigits), text.size()));
}

std::optional<int64_t> LastNumber(std::string_view text) {
  return NumberNamed(text.substr(BeforeLastNumber(text).size()));
}

std::optional<int> RankInLabel(const std::string& text) {
  static const RE2 pattern(R"((?i).*(?:^|[^a-z])rank[ _:=#-]*(\d{1,6})(?:\D|$))", RE2::Latin1);
  int rank = 0;
  return RE2::PartialMatch(text, pattern, &rank) ? std::optional(rank) : std::nullopt;
}

// One spelling for all tracks of a rank; empty if the text names none.
std::string LabelIn(const std::string& text) {
  if (const std::optional<ParallelRanks> ranks = ParallelRanksIn(text)) {
    return StrCat("[TP", ranks->tensor, "-DP", ranks->data, "-PP", ranks->pipeline, "]");
  }
  const std::optional<int> rank = RankInLabel(text);
  return rank ? StrCat("rank ", *rank) : "";
}

}  // namespace

void MergedTrace::Range::Add(int64_t value) {
  low = std::min(low, value);
  high = std::max(high, value);
}

MergedTrace::TrackKey MergedTrace::KeyOf(const EventOrigin& origin) {
  return {origin.rank == kNullInt ? origin.process : StrCat(origin.rank, " ", origin.process),
          origin.kind == EventOrigin::Kind::kGpu, origin.device};
}

void MergedTrace::Add(const EventOrigin& origin, int64_t position) {
  if (tracks_.size() > kMaxTracks) return;
  if (origin.is_detail) {
    if (last_details_.size() <= kMaxTracks) last_details_[KeyOf(origin)] = position;
    return;
  }
  if (origin.kind == EventOrigin::Kind::kProcessName) {
    if (process_names_.size() > kMaxTracks) return;
    // An id that was given two names belongs to neither.
    const auto [name, is_new] = process_names_.try_emplace(origin.process, origin.name);
    if (!is_new && name->second != origin.name) name->second.clear();
    return;
  }
  Track& track = tracks_[KeyOf(origin)];
  track.process = origin.process;
  track.on_gpu = origin.kind == EventOrigin::Kind::kGpu;
  track.device = origin.device;
  track.rank = origin.rank;
  track.original_process = origin.original_process;
  track.launches |= origin.kind == EventOrigin::Kind::kLaunchCall;
  track.positions.Add(position);
  if (origin.correlation > 0) track.correlations.Add(origin.correlation);
  if (!track.on_gpu && origin.thread > 0) {
    track.lowest_thread = std::min(track.lowest_thread, origin.thread);
    track.has_main_thread = track.has_main_thread || LastNumber(track.process) == origin.thread;
  }
  if (previous_ == nullptr) {
    starts_on_gpu_ = track.on_gpu;
  } else {
    track.follows_gpu_event |= previous_->on_gpu;
    previous_->precedes_gpu_event |= track.on_gpu;
  }
  previous_ = &track;
}

std::string MergedTrace::LabelOf(const Track& track) const {
  if (track.rank != kNullInt) return LabelIn(StrCat("rank ", track.rank));
  const std::string label = LabelIn(track.process);
  const auto name = process_names_.find(track.process);
  return label.empty() && name != process_names_.end() ? LabelIn(name->second) : label;
}

template <typename Function>
MergedTrace::Names MergedTrace::NameEach(Function name_of) const {
  Names names;
  for (const auto& [key, track] : tracks_) names[&track] = name_of(track);
  return names;
}

MergedTrace::Names MergedTrace::PairByOverlap(Range Track::* range) const {
  return NameEach([&](const Track& track) -> std::string {
    if (!track.on_gpu) return track.process;
    const auto overlaps = [&](const Track* host) { return (host->*range).Overlaps(track.*range); };
    if (std::ranges::count_if(launchers_, overlaps) != 1) return "";
    return (*std::ranges::find_if(launchers_, overlaps))->process;
  });
}

bool MergedTrace::Pairs(const Names& names, bool labelled) const {
  std::set<std::string_view> on_gpus;
  for (const auto& [track, name] : names) {
    if (track->on_gpu) on_gpus.insert(name);
  }
  if (on_gpus.contains("")) return false;
  std::set<std::string_view> on_hosts;
  for (const Track* host : launchers_) on_hosts.insert(names.at(host));
  // A label is to be believed, even where one side of a rank is missing.
  if (labelled) return !on_hosts.contains("") && std::max(on_gpus.size(), on_hosts.size()) > 1;
  if (on_gpus.size() < 2) return false;
  return launchers_.empty() ||
         (on_hosts.size() == launchers_.size() && std::ranges::includes(on_hosts, on_gpus));
}

// Between two processes' host events lie GPU events of the first if each trace begins on the host,
// and of the second if each ends there.
bool MergedTrace::CutByPosition() {
  if (launchers_.size() < 2 || (starts_on_gpu_ && previous_->on_gpu)) return false;
  std::map<int64_t, const Track*> cuts;
  for (size_t i = 0; i < launchers_.size(); ++i) {
    const Track& host = *launchers_[i];
    if (!(starts_on_gpu_ ? host.follows_gpu_event : host.precedes_gpu_event)) return false;
    const bool is_last = i + 1 == launchers_.size();
    const int64_t next = is_last ? previous_->positions.high + 1 : launchers_[i + 1]->positions.low;
    if (host.positions.high >= next) return false;
    cuts[starts_on_gpu_ && !is_last ? host.positions.high : next - 1] = &host;
  }
  cuts_ = std::move(cuts);
  return true;
}

void MergedTrace::MakeParts(const Names& names, bool labelled) {
  std::map<std::string, size_t> numbers;
  for (auto& [key, track] : tracks_) {
    if (track.on_gpu && !cuts_.empty()) continue;
    const std::string& name = names.at(&track).empty() ? track.process : names.at(&track);
    track.part = numbers.try_emplace(name, parts_.size()).first->second;
    if (track.part == parts_.size()) {
      parts_.push_back({.name = labelled ? name : StrCat("process ", Trim(name)),
                        .rank = labelled ? RankInLabel(name) : std::nullopt});
    }
    Part& part = parts_[track.part];
    part.last_position = std::max(part.last_position, track.positions.high);
    if (track.on_gpu || (part.process_id && !track.launches)) continue;
    if (track.has_main_thread) part.process_id = LastNumber(track.process);
    if (track.original_process != kNullInt) part.process_id = track.original_process;
  }
  for (const auto& [position, host] : cuts_) parts_[host->part].last_position = position;
  for (const auto& [key, position] : last_details_) {
    const auto track = tracks_.find(key);
    // Where the file is cut by position, a GPU's track may be of several parts.
    if (track == tracks_.end() || (track->second.on_gpu && !cuts_.empty())) continue;
    int64_t& last = parts_[track->second.part].last_position;
    last = std::max(last, position);
  }
}

absl::Status MergedTrace::Split() {
  if (tracks_.size() > kMaxTracks) {
    return InvalidArgument("it has more processes and GPUs than the limit of %d", kMaxTracks);
  }
  has_launch_calls_ = std::ranges::any_of(tracks_, [](const auto& t) { return t.second.launches; });
  for (auto& [key, track] : tracks_) {
    if (!track.on_gpu && (track.launches || !has_launch_calls_)) launchers_.push_back(&track);
  }
  std::ranges::sort(launchers_, {}, [](const Track* track) { return track->positions.low; });

  const auto split_by = [&](const Names& names, bool labelled = false) {
    if (Pairs(names, labelled)) MakeParts(names, labelled);
    return !parts_.empty();
  };
  const auto offset_of = [](const Track& track) -> std::string {
    const std::optional<int64_t> id = NumberNamed(track.process);
    const int64_t original = track.on_gpu ? track.device : track.lowest_thread;
    return id && original >= 0 && original <= *id ? StrCat("+", *id - original) : "";
  };
  // Without host events, ids that are only the GPUs' own numbers may be of one process.
  const auto own_id = [&](const Track& track) {
    return launchers_.empty() && LastNumber(track.process) == track.device ? "" : track.process;
  };
  if (split_by(NameEach([&](const Track& t) { return LabelOf(t); }), /*labelled=*/true) ||
      split_by(NameEach([](const Track& t) { return BeforeLastNumber(t.process); })) ||
      split_by(NameEach([](const Track& t) { return AfterFirstNumber(t.process); })) ||
      split_by(NameEach(own_id)) || split_by(NameEach(offset_of)) ||
      split_by(PairByOverlap(&Track::correlations)) || split_by(PairByOverlap(&Track::positions))) {
    return absl::OkStatus();
  }
  if (CutByPosition()) {
    MakeParts(NameEach([](const Track& t) { return t.process; }), /*labelled=*/false);
  } else {
    parts_.push_back({.last_position = INT64_MAX});
  }
  return absl::OkStatus();
}

std::optional<size_t> MergedTrace::PartOf(const EventOrigin& origin, int64_t position) const {
  // For any other event, nothing is found only if the file has changed since it was surveyed.
  if (origin.kind == EventOrigin::Kind::kGpu && !cuts_.empty()) {
    const auto cut = cuts_.lower_bound(position);
    return cut == cuts_.end() ? 0 : cut->second->part;
  }
  const auto track = tracks_.find(KeyOf(origin));
  if (track != tracks_.end()) return track->second.part;
  return origin.is_detail ? std::nullopt : std::optional<size_t>(0);
}

}  // namespace purlin
