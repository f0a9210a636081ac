#include "ingest/ranks.h"

#include <algorithm>
#include <map>
#include <set>

#include "ingest/paths.h"
#include "ingest/processes.h"

namespace purlin {
namespace {

using Processes = std::vector<Process*>;

// Those that the others are matched with: the traced ones, or else the largest run of passes.
Processes ChooseLeaders(std::vector<Process>& processes) {
  Processes traced;
  std::map<size_t, Processes> runs;
  for (Process& process : processes) {
    if (process.kind == Process::Kind::kTraced) traced.push_back(&process);
    if (process.kind == Process::Kind::kPass && !process.rank)
      runs[process.run].push_back(&process);
  }
  if (!traced.empty() || runs.empty()) return traced;
  return std::ranges::max_element(runs, {}, [](const auto& run) { return run.second.size(); })
      ->second;
}

void NumberLeaders(Processes& leaders) {
  int next = 0;
  for (const Process* process : leaders) next = std::max(next, process->rank.value_or(-1) + 1);
  const Process* previous = nullptr;
  for (Process* process : leaders) {
    if (process->rank) continue;
    // One process may save several traces.
    const bool again = previous != nullptr && !process->host.empty() && process->id &&
                       process->host == previous->host && process->id == previous->id &&
                       process->place == previous->place && process->first().part == 0;
    process->rank = again ? *previous->rank : std::min(next++, kMostRanks - 1);
    previous = process;
  }
  std::ranges::stable_sort(leaders, {}, &Process::rank);
}

// The k-th process of a pass in some place reruns the k-th leader of the same place, or failing
// that of a place with the same last name, such as a host's, or failing that of the job.
void MatchPasses(std::vector<Process>& processes, const Processes& leaders) {
  const auto places_of = [](const Process& process) {
    return std::array<std::string, 3>{"=" + process.place,
                                      "/" + process.place.substr(process.place.rfind('/') + 1), ""};
  };
  std::map<std::string, std::vector<int>> ranks_at;
  for (const Process* leader : leaders) {
    for (const std::string& place : places_of(*leader)) {
      std::vector<int>& ranks = ranks_at[place];
      if (ranks.empty() || ranks.back() != *leader->rank) ranks.push_back(*leader->rank);
    }
  }
  std::map<std::pair<size_t, std::string>, size_t> turns;
  for (Process& process : processes) {
    if (process.kind != Process::Kind::kPass || process.rank) continue;
    for (const std::string& place : places_of(process)) {
      const auto found = ranks_at.find(place);
      if (found == ranks_at.end()) continue;
      process.rank = found->second[turns[{process.run, place}]++ % found->second.size()];
      break;
    }
  }
}

class RankBuilder {
 public:
  void AddWithLaunches(const Process& process) {
    for (const ReadShard* shard : process.shards) Add(*shard, *process.rank);
    RankShards& rank = ranks_[*process.rank];
    const bool leads = process.kind == Process::Kind::kTraced || rank.host.empty();
    if (leads && !process.host.empty()) rank.host = process.host;
    for (std::string_view folder = process.first().folder;; folder = FolderOf(folder)) {
      ranks_below_[folder].insert(*process.rank);
      if (folder.empty()) break;
    }
  }

  void AddContext(const Process& process, const ReadShard& shard) {
    if (process.rank && (!shard.is_capture || ranks_.contains(*process.rank))) {
      return Add(shard, *process.rank);
    }
    std::string_view folder = shard.folder;
    while (!ranks_below_.contains(folder)) folder = FolderOf(folder);
    const std::set<int>& nearest = ranks_below_[folder];
    if (shard.unreadable) return Add(shard, *nearest.begin());
    // Correlation ids mean something only within their own process.
    const bool of_another = shard.is_capture
                                ? process.rank && nearest.size() > 1
                                : shard.has_host_activity && (process.id || nearest.size() > 1);
    const bool says_nothing_new = process.id && !shard.is_capture && !shard.has_skips;
    if (of_another || says_nothing_new) return unused_.push_back(shard.path);
    for (const int rank : nearest) Add(shard, rank);
  }

  RankedShards Finish() {
    RankedShards result = {.unused = std::move(unused_)};
    for (auto& [number, rank] : ranks_) {
      rank.rank = number;
      std::ranges::sort(rank.shards, {}, &ShardRef::path);
      result.ranks.push_back(std::move(rank));
    }
    return result;
  }

 private:
  void Add(const ReadShard& shard, int rank) {
    ranks_[rank].shards.push_back(
        {.path = shard.path,
         .open = [bytes = shard.bytes]() -> absl::StatusOr<std::shared_ptr<const ByteSource>> {
           return bytes;
         }});
  }

  std::map<int, RankShards> ranks_;
  std::map<std::string_view, std::set<int>> ranks_below_;
  std::vector<std::string> unused_;
};

}  // namespace

RankedShards AssignRanks(std::span<const ReadShard> shards, std::string_view root) {
  std::vector<Process> processes = FindProcesses(shards, root);
  Processes leaders = ChooseLeaders(processes);
  NumberLeaders(leaders);
  MatchPasses(processes, leaders);

  RankBuilder builder;
  for (const Process& process : processes) {
    if (process.kind != Process::Kind::kContext) builder.AddWithLaunches(process);
  }
  for (const Process& process : processes) {
    if (process.kind != Process::Kind::kContext) continue;
    for (const ReadShard* shard : process.shards) builder.AddContext(process, *shard);
  }
  return builder.Finish();
}

}  // namespace purlin
