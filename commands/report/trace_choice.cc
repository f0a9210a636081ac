#include "commands/report/trace_choice.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "analysis/choice/id_list.h"
#include "base/strings.h"

namespace purlin {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> Entries(const fs::path& folder, const std::string& pattern) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    const fs::path name = entry->path().filename();
    if (fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0) found.push_back(folder / name);
  }
  return found;
}

// As a shell would, with ** for any depth of folders.
absl::StatusOr<std::vector<std::string>> Expand(const std::string& pattern) {
  std::vector<fs::path> paths = {{}};
  std::error_code error;
  for (const fs::path& part : fs::path(pattern)) {
    std::vector<fs::path> next;
    for (size_t i = 0; i < paths.size(); ++i) {
      const fs::path folder = paths[i];
      if (part == "**") {
        next.push_back(folder);
        for (const fs::path& entry : Entries(folder, "*")) {
          if (fs::is_directory(fs::symlink_status(entry, error))) paths.push_back(entry);
        }
      } else if (fs::exists(folder / part, error)) {
        next.push_back(folder / part);
      } else {
        std::ranges::move(Entries(folder, part), std::back_inserter(next));
      }
    }
    paths = std::move(next);
  }
  if (paths.empty()) return NotFound("no file matches '%s'", pattern);
  std::ranges::sort(paths);
  return std::vector<std::string>(paths.begin(), paths.end());
}

absl::StatusOr<std::vector<IdRange>> ParseRanks(std::span<const std::string> lists) {
  std::vector<IdRange> spans;
  for (const std::string& list : RejoinIdWords(lists)) {
    const std::vector<IdRange> ranges = ParseIdList(list).value_or(std::vector<IdRange>());
    const auto is_closed = [](const IdRange& range) {
      return range.first <= range.last && range.last != IdRange::kOpen;
    };
    if (ranges.empty() || !std::ranges::all_of(ranges, is_closed))
      return InvalidArgument("--perfetto-ranks %s: expected ranks such as 0,4-7", list);
    spans.insert(spans.end(), ranges.begin(), ranges.end());
  }
  return spans;
}

}  // namespace

absl::StatusOr<std::string> RankRegexOf(const std::string& pattern) {
  if (std::ranges::count(pattern, '*') != 1) {
    return InvalidArgument("--trace_pattern needs exactly one *, which stands for the rank");
  }
  std::string regex;
  for (const char c : fs::path(pattern).lexically_normal().string()) {
    if (c == '*') {
      regex += "(\\d+)";
    } else {
      if (Contains("\\.+?()[]{}|^$", {&c, 1})) regex += '\\';
      regex += c;
    }
  }
  const size_t slash = regex.rfind('/', regex.find("(\\d+)"));
  return StrCat("(?:^|/)", regex.substr(slash + 1), "$");
}

absl::Status JoinFiles(std::vector<Source>& sources) {
  if (sources.size() == 1) return absl::OkStatus();
  std::vector<std::string> paths;
  for (const Source& source : sources) {
    std::error_code error;
    if (source.kind != Source::Kind::kPaths || fs::is_directory(source.name, error) ||
        !source.flags.all().empty()) {
      return InvalidArgument("report takes one source, or the files of one job; see also compare");
    }
    paths.push_back(source.name);
    paths.insert(paths.end(), source.more_paths.begin(), source.more_paths.end());
  }
  sources = {{.name = paths.front(), .more_paths = {paths.begin() + 1, paths.end()}}};
  return absl::OkStatus();
}

absl::Status ExpandPattern(const std::string& pattern, Source& source) {
  std::vector<std::string> paths = source.more_paths;
  paths.insert(paths.begin(), source.name);
  const auto place = std::ranges::find(paths, pattern);
  if (pattern.empty() || place == paths.end()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<std::string> matches, Expand(pattern));
  paths.insert(paths.erase(place), matches.begin(), matches.end());
  source.name = paths.front();
  source.more_paths.assign(paths.begin() + 1, paths.end());
  return absl::OkStatus();
}

absl::Status KeepPerfettoRanks(std::span<const std::string> lists, Workload& workload) {
  if (lists.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<IdRange> spans, ParseRanks(lists));
  std::vector<int64_t> present;
  for (const JobShards& job : workload.jobs) {
    for (const RankShards& rank : job.ranks) present.push_back(rank.rank);
  }
  std::ranges::sort(present);
  present.erase(std::ranges::unique(present).begin(), present.end());
  for (const IdRange& span : spans) {
    if (std::ranges::any_of(present, [&](int64_t rank) { return span.Holds(rank); })) continue;
    return InvalidArgument("--perfetto-ranks: the source has no rank %d; it has %s", span.first,
                           ListRanges(present));
  }
  for (JobShards& job : workload.jobs) {
    std::erase_if(job.ranks, [&](const RankShards& rank) {
      return std::ranges::none_of(spans,
                                  [&](const IdRange& span) { return span.Holds(rank.rank); });
    });
  }
  std::erase_if(workload.jobs, [](const JobShards& job) { return job.ranks.empty(); });
  return absl::OkStatus();
}

}  // namespace purlin
