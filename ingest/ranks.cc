#include "ingest/ranks.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/base_name.h"
#include "base/strings.h"
#include "ingest/paths.h"
#include "ingest/processes.h"

namespace purlin {
namespace {

// A warning names this many files and counts the rest, so that it stays readable.
constexpr size_t kMaxListedFiles = 3;

using Processes = std::vector<Process*>;

// The reference processes define the ranks, and the others are matched with them. They are the
// traced ones, or else the largest run of passes.
Processes ChooseReferences(std::vector<Process>& processes) {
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

// The processes of a merged file that names no ranks take those that are free, since any files
// beside it have taken their own. A process has the same rank in every such file of its folder.
void NumberMergedProcesses(const Processes& references) {
  std::set<int> taken;
  std::map<std::pair<std::string_view, int64_t>, int> by_id;
  for (const Process* process : references) {
    if (!process->rank) continue;
    taken.insert(*process->rank);
    if (process->id) by_id[{process->first().folder, *process->id}] = *process->rank;
  }
  std::map<std::string_view, int> by_place;
  int next = 0;
  for (Process* process : references) {
    const ReadShard& shard = process->first();
    if (process->rank || !shard.merged) continue;
    const auto known = by_id.find({shard.folder, shard.process_id.value_or(-1)});
    while (taken.contains(next)) ++next;
    const int rank = known != by_id.end() ? known->second : std::min(next, kMaxRanks - 1);
    process->rank = by_place.try_emplace(process->place, rank).first->second;
    taken.insert(*process->rank);
  }
}

void NumberReferences(Processes& references) {
  NumberMergedProcesses(references);
  int next = 0;
  for (const Process* process : references) next = std::max(next, process->rank.value_or(-1) + 1);
  const Process* previous = nullptr;
  for (Process* process : references) {
    if (process->rank) continue;
    // One process may save several traces.
    const bool again = previous != nullptr && !process->host.empty() && process->id &&
                       process->host == previous->host && process->id == previous->id &&
                       process->place == previous->place && process->first().part == 0;
    process->rank = again ? *previous->rank : std::min(next++, kMaxRanks - 1);
    previous = process;
  }
  std::ranges::stable_sort(references, {}, &Process::rank);
}

bool ShareGpu(const Process& a, const Process& b) {
  const ReadShard& x = a.fullest();
  const ReadShard& y = b.fullest();
  return x.gpu_ordinals == y.gpu_ordinals && (x.gpus & y.gpus) != 0;
}

// Only where the GPUs settle it: they fit all of the processes, or all of the references, and no
// process fits two references.
bool MatchByGpu(const Processes& pass, const Processes& references) {
  std::vector<std::optional<int>> ranks;
  std::set<int> matched;
  for (const Process* process : pass) {
    if (process->fullest().gpus == 0) return false;
    std::optional<int>& rank = ranks.emplace_back();
    for (const Process* reference : references) {
      if (!ShareGpu(*process, *reference)) continue;
      if (rank) return false;
      rank = reference->rank;
      matched.insert(*rank);
    }
  }
  if (matched.size() < std::min(pass.size(), references.size())) return false;
  for (size_t i = 0; i < pass.size(); ++i) pass[i]->rank = ranks[i];
  return true;
}

// The k-th process reruns the k-th reference, unless their numbers differ and the GPUs say
// otherwise. A process that reruns none is left without a rank.
void MatchPass(const Processes& pass, const Processes& references,
               std::vector<std::string>& warnings) {
  const bool by_gpu = pass.size() != references.size() && MatchByGpu(pass, references);
  // A whole multiple is the same pass, run several times.
  const bool even = pass.size() % references.size() == 0;
  std::vector<std::string> all;
  std::vector<std::string> surplus;
  for (size_t i = 0; i < pass.size(); ++i) {
    if (!by_gpu && (even || i < references.size()))
      pass[i]->rank = references[i % references.size()]->rank;
    all.push_back(pass[i]->fullest().path);
    if (!pass[i]->rank) surplus.push_back(all.back());
  }
  if (!by_gpu && !even) {
    warnings.push_back(StrCat(ListSome(all, kMaxListedFiles), ": a pass of ",
                              Counted(std::ssize(pass), "process", "processes"), " for ",
                              Counted(std::ssize(references), "rank"),
                              " was paired in order, so counters may be with the wrong rank"));
  }
  if (!surplus.empty()) {
    warnings.push_back(StrCat(ListSome(surplus, kMaxListedFiles),
                              ": left out, since no timed process goes with these counters"));
  }
}

// The processes of a pass in some place rerun the references of the same place, or failing that of
// a place with the same last name, such as a host's, or failing that of the job.
void MatchPasses(std::vector<Process>& processes, const Processes& references,
                 std::vector<std::string>& warnings) {
  const auto places_of = [](const Process& process) {
    return std::array<std::string, 3>{"=" + process.place, StrCat("/", BaseName(process.place)),
                                      ""};
  };
  std::map<std::string, Processes> references_at;  // one for each rank
  for (Process* reference : references) {
    for (const std::string& place : places_of(*reference)) {
      Processes& here = references_at[place];
      if (here.empty() || here.back()->rank != reference->rank) here.push_back(reference);
    }
  }
  std::map<std::pair<size_t, std::string>, Processes> passes;
  for (Process& process : processes) {
    if (process.kind != Process::Kind::kPass || process.rank) continue;
    for (const std::string& place : places_of(process)) {
      if (!references_at.contains(place)) continue;
      passes[{process.run, place}].push_back(&process);
      break;
    }
  }
  for (const auto& [key, pass] : passes) MatchPass(pass, references_at.at(key.second), warnings);
}

void WarnOfRanksPastLimit(std::span<const ReadShard> shards, std::vector<std::string>& warnings) {
  std::vector<std::string> paths;
  for (const ReadShard& shard : shards) {
    if (shard.rank_past_limit && shard.launches > 0) paths.push_back(shard.path);
  }
  if (paths.empty()) return;
  warnings.push_back(StrCat(ListSome(paths, kMaxListedFiles), ": the rank is past the limit of ",
                            Counted(kMaxRanks, "rank"), ", and another was given"));
}

class RankBuilder {
 public:
  void AddWithLaunches(const Process& process) {
    for (const ReadShard* shard : process.shards) Add(*shard, *process.rank);
    RankShards& rank = ranks_[*process.rank];
    const bool names_host = process.kind == Process::Kind::kTraced || rank.host.empty();
    if (names_host && !process.host.empty()) rank.host = process.host;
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
  auto [processes, paths_mislead] = FindProcesses(shards, root);
  Processes references = ChooseReferences(processes);
  NumberReferences(references);
  std::vector<std::string> warnings;
  WarnOfRanksPastLimit(shards, warnings);
  MatchPasses(processes, references, warnings);

  RankBuilder builder;
  for (const Process& process : processes) {
    if (process.kind != Process::Kind::kContext && process.rank) builder.AddWithLaunches(process);
  }
  for (const Process& process : processes) {
    if (process.kind != Process::Kind::kContext) continue;
    for (const ReadShard* shard : process.shards) builder.AddContext(process, *shard);
  }
  RankedShards ranked = builder.Finish();
  ranked.warnings = std::move(warnings);
  if (paths_mislead) {
    ranked.notes.emplace_back("ranks were not taken from the paths: several processes share one");
  }
  return ranked;
}

}  // namespace purlin
