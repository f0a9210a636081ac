#include "ingest/processes.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/base_name.h"
#include "base/strings.h"
#include "ingest/path_ranks.h"
#include "ingest/paths.h"
#include "shard/workload.h"

namespace purlin {
namespace {

// Processes that each form a world of their own all call themselves rank 0.
bool PathsKnowBetter(std::span<const ReadShard> shards) {
  std::set<int> stated;
  std::set<int> in_paths;
  for (const ReadShard& shard : shards) {
    const std::optional<int> in_path = RankInPath(shard.path);
    if (!shard.rank || !in_path || !shard.records_process()) continue;
    stated.insert(*shard.rank);
    in_paths.insert(*in_path);
  }
  return stated.size() == 1 && in_paths.size() > 1;
}

std::vector<Process> GroupByWriter(std::span<const ReadShard> shards, bool use_paths) {
  const bool paths_first = PathsKnowBetter(shards);
  std::map<std::tuple<std::string, std::string, int, std::string, int>, Process> processes;
  for (const ReadShard& shard : shards) {
    // The number in a merged file's name is not that of each process in it.
    const std::optional<int> in_path = shard.merged ? std::nullopt : RankInPath(shard.path);
    std::optional<int> rank = shard.rank;
    if (in_path && (paths_first || !rank)) rank = use_paths ? in_path : std::nullopt;
    const bool is_named = rank || !shard.application.empty();
    Process& process = processes[{shard.folder, shard.in_workload ? "" : shard.prefix,
                                  is_named || shard.in_workload ? 0 : shard.part, shard.application,
                                  rank.value_or(-1)}];
    process.shards.push_back(&shard);
    process.rank = rank;
  }
  std::vector<Process> list;
  list.reserve(processes.size());
  for (auto& [key, process] : processes) list.push_back(std::move(process));
  return list;
}

void Describe(Process& process) {
  const ReadShard& first = process.first();
  process.place = WithoutPass(first.folder);
  process.id = NumberNamed(first.prefix);
  // rocprofv3 writes HOST/PID_... unless told otherwise.
  const std::string_view last = BaseName(first.folder);
  if (process.id && PassOf(last).empty() && !RankInPath(last) && !NumberNamed(last)) {
    process.host = last;
  }
  if (!first.application.empty()) StrAppend(&process.place, "/", first.application);
  for (const ReadShard* shard : process.shards) {
    if (!shard->host.empty()) process.host = shard->host;
    if (shard->process_id) process.id = shard->process_id;
    // A lost file keeps its process's turn, or later ones would pair with the wrong passes.
    const bool lost = shard->unreadable && NumberNamed(shard->prefix) &&
                      !Contains(shard->path, "agent_info") && !Contains(shard->path, "api_trace");
    const bool lost_pass =
        lost && (!PassOf(shard->folder).empty() || Contains(shard->path, "counter_collection"));
    if (!shard->records_process() && !lost) continue;
    if (shard->role == pb::ShardInfo::LAUNCHES || shard->in_workload || (lost && !lost_pass)) {
      process.kind = Process::Kind::kTraced;
    } else if (process.kind == Process::Kind::kContext) {
      process.kind = Process::Kind::kPass;
    }
  }
}

// rocprof-compute names a rank's folder by its bare number, and %rank% lets rocprofv3 name folders
// or files so. Process ids look the same, but never start from 0.
void FindBareRanks(std::vector<Process>& processes) {
  const auto number_of = [](const Process& process, bool of_folder) -> std::optional<int> {
    if (process.rank || process.first().merged) return std::nullopt;
    std::optional<int64_t> number = of_folder ? std::nullopt : NumberNamed(process.first().prefix);
    for (const std::string_view part : Split(of_folder ? process.place : "", '/')) {
      if (NumberNamed(part)) number = NumberNamed(part);
    }
    return number && *number < kMaxRanks ? std::optional<int>(*number) : std::nullopt;
  };
  for (const bool of_folder : {false, true}) {
    std::set<int> numbers;
    for (const Process& process : processes) {
      if (const std::optional<int> number = number_of(process, of_folder)) numbers.insert(*number);
    }
    const bool count_from_zero = numbers.size() > 1 && numbers.contains(0);
    for (Process& process : processes) {
      const bool is_rank_folder =
          of_folder && process.first().in_workload && NumberNamed(BaseName(process.place));
      if (!process.rank && (count_from_zero || is_rank_folder)) {
        process.rank = number_of(process, of_folder);
      }
    }
  }
}

// One rank's folder, given alone, stays that rank, so that it can be added to a stored job.
void TakeRankOfRoot(std::vector<Process>& processes, std::string_view root) {
  const std::string folder = WithoutPass(root);
  const std::string_view name = BaseName(folder);
  const std::optional<int> rank = name.starts_with("rank") ? RankInPath(name) : std::nullopt;
  const std::optional<int64_t> bare = NumberNamed(name);
  for (Process& process : processes) {
    if (process.rank || process.first().merged) continue;
    process.rank = rank;
    if (bare && *bare < kMaxRanks && process.first().in_workload && process.place.empty()) {
      process.rank = static_cast<int>(*bare);
    }
  }
}

bool ComesBefore(const Process& a, const Process& b) {
  if (a.host != b.host) return NaturalLess(a.host, b.host);
  if (a.place != b.place) return NaturalLess(a.place, b.place);
  if (a.id != b.id) return a.id < b.id;
  if (a.first().prefix != b.first().prefix) return NaturalLess(a.first().prefix, b.first().prefix);
  return a.first().part < b.first().part;
}

// The ranks of one run may carry different counters: those on one node ran at the same time, and
// its nodes have like names.
bool RanTogether(const Process& a, const Process& b) {
  const ReadShard& x = *a.shards.back();
  const ReadShard& y = *b.shards.back();
  if (PassOf(x.folder) != PassOf(y.folder)) return false;
  if (x.folder != y.folder) {
    return !a.host.empty() && a.host != b.host && FolderOf(x.folder) == FolderOf(y.folder) &&
           WithoutDigits(a.host) == WithoutDigits(b.host);
  }
  return x.unreadable || y.unreadable ||
         (NumberNamed(x.prefix) && NumberNamed(y.prefix) && x.first_start < y.last_end &&
          y.first_start < x.last_end);
}

void FindRuns(std::vector<Process>& processes) {
  std::map<std::pair<std::string_view, uint64_t>, size_t> runs;
  std::map<std::string_view, std::vector<Process*>> passes;
  for (Process& process : processes) {
    if (process.kind != Process::Kind::kPass || process.rank) continue;
    uint64_t counter_set = 0;
    for (const ReadShard* shard : process.shards) {
      counter_set = std::max(counter_set, shard->counter_set);
    }
    const std::string_view pass = PassOf(process.first().folder);
    process.run = runs.try_emplace({pass, counter_set}, runs.size()).first->second;
    passes[pass].push_back(&process);
  }
  for (const auto& [pass, members] : passes) {
    for (size_t i = 1; i < members.size(); ++i) {
      const size_t kept = members[i - 1]->run;
      const size_t gone = members[i]->run;
      if (kept == gone || !RanTogether(*members[i - 1], *members[i])) continue;
      for (Process* member : members) {
        if (member->run == gone) member->run = kept;
      }
    }
  }
}

}  // namespace

const ReadShard& Process::fullest() const {
  return **std::ranges::max_element(shards, {}, &ReadShard::launches);
}

JobProcesses FindProcesses(std::span<const ReadShard> shards, std::string_view root) {
  std::vector<Process> processes = GroupByWriter(shards, /*use_paths=*/true);
  std::ranges::for_each(processes, Describe);
  const bool paths_mislead = PathsMislead(processes);
  if (paths_mislead) {
    processes = GroupByWriter(shards, /*use_paths=*/false);
    std::ranges::for_each(processes, Describe);
  }
  FindBareRanks(processes);
  TakeRankOfRoot(processes, root);
  std::ranges::stable_sort(processes, ComesBefore);
  FindRuns(processes);
  return {std::move(processes), paths_mislead};
}

}  // namespace purlin
