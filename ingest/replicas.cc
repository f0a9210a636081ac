#include "ingest/replicas.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "base/strings.h"
#include "ingest/formats/pytorch.h"
#include "ingest/paths.h"
#include "shard/replica.h"
#include "shard/restated_shard.h"
#include "shard/workload.h"

namespace purlin {
namespace {

// The traces of one process in one folder.
struct Recording {
  std::vector<ReadShard*> shards;
  int rank = 0;  // within its replica
  bool rank_from_path = false;
  std::string host;
  int64_t start = INT64_MAX;
  int64_t end = 0;

  const ReadShard& first() const { return *shards.front(); }
  int data_rank() const { return first().parallel_ranks.value_or(ParallelRanks()).data; }
};

// One rank of one replica.
using ReplicaRank = std::vector<const Recording*>;
using ReplicaRanks = std::vector<const ReplicaRank*>;

// PyTorch names a trace HOST_PID unless it is told otherwise.
std::string HostOfTrace(const ReadShard& shard) {
  if (!shard.host.empty() || !shard.process_id || shard.merged) return shard.host;
  const std::string end = StrCat("_", *shard.process_id);
  return shard.prefix.ends_with(end) ? shard.prefix.substr(0, shard.prefix.size() - end.size())
                                     : "";
}

// For traces that state no rank. A number in names is a rank only if such numbers count from 0:
// in TP-4 beside TP-8, or in lora_rank16, it is a size.
class RanksInNames {
 public:
  explicit RanksInNames(const std::vector<ReadShard*>& traces) {
    for (const ReadShard* shard : traces) {
      if (shard->parallel_ranks) tensor_ranks_.insert(shard->parallel_ranks->tensor);
      if (const std::optional<int> rank = InPath(*shard)) path_ranks_.insert(*rank);
    }
  }

  std::optional<int> Of(const ReadShard& shard) const {
    const std::optional<int> in_path = InPath(shard);
    if (!shard.parallel_ranks) {
      return path_ranks_.size() > 1 && path_ranks_.contains(0) ? in_path : std::nullopt;
    }
    if (in_path || !(shard.merged || tensor_ranks_.contains(0))) return in_path;
    const int64_t stage_size = *tensor_ranks_.rbegin() + 1;
    const int64_t rank = shard.parallel_ranks->pipeline * stage_size + shard.parallel_ranks->tensor;
    return rank < kMaxRanks ? std::optional<int>(rank) : std::nullopt;
  }

 private:
  static std::optional<int> InPath(const ReadShard& shard) {
    return !shard.merged && RankWordsIn(shard.path).size() == 1 ? RankInPath(shard.path)
                                                                : std::nullopt;
  }

  std::set<int> tensor_ranks_;
  std::set<int> path_ranks_;
};

std::vector<Recording> FindRecordings(const std::vector<ReadShard*>& traces) {
  const RanksInNames names(traces);
  std::map<std::tuple<int, std::optional<ParallelRanks>, std::string, std::string,
                      std::optional<int64_t>, uint64_t>,
           size_t>
      positions;
  std::vector<Recording> recordings;
  for (ReadShard* shard : traces) {
    const std::optional<int> rank = shard->rank ? shard->rank : names.Of(*shard);
    if (!rank) continue;
    const std::string host = HostOfTrace(*shard);
    const auto [position, is_new] = positions.try_emplace(
        {*rank, shard->parallel_ranks, shard->folder, host, shard->process_id, shard->gpus},
        recordings.size());
    if (is_new) recordings.push_back({{}, *rank, !shard->rank && !shard->parallel_ranks, host});
    Recording& recording = recordings[position->second];
    recording.shards.push_back(shard);
    if (shard->first_start > 0) recording.start = std::min(recording.start, shard->first_start);
    recording.end = std::max(recording.end, shard->last_end);
  }
  return recordings;
}

std::string FolderAboveRank(const ReadShard& shard) {
  const std::string path = Lower(shard.path);
  return std::string(FolderOf(path.substr(0, path.rfind("rank"))));
}

bool CanBeOneRank(const Recording& a, const Recording& b) {
  const ReadShard& x = a.first();
  const ReadShard& y = b.first();
  if (x.parallel_ranks && y.parallel_ranks && x.parallel_ranks != y.parallel_ranks) return false;
  // Whoever files several processes under rank_0 means them as one rank.
  if ((a.rank_from_path || b.rank_from_path) && FolderAboveRank(x) == FolderAboveRank(y))
    return true;
  if (!a.host.empty() && !b.host.empty() && a.host != b.host) return false;
  const bool concurrent = a.start < b.end && b.start < a.end;
  const bool other_gpu = x.gpus != 0 && y.gpus != 0 && (x.gpus & y.gpus) == 0;
  const bool other_id = x.process_id && y.process_id && x.process_id != y.process_id;
  // The first process of every container may have the same id.
  return other_id || x.folder != y.folder ? !concurrent && !other_gpu : !concurrent || !other_gpu;
}

// Windows of two replicas that do not overlap could go either way, so the likeliest is taken.
std::vector<ReplicaRank> JoinWindows(const std::vector<Recording>& recordings) {
  std::vector<ReplicaRank> ranks;
  std::map<int, std::vector<size_t>> by_number;
  for (const Recording& recording : recordings) {
    size_t best = ranks.size();
    int best_likeness = -1;
    for (const size_t i : by_number[recording.rank]) {
      const auto fits = [&](const Recording* other) { return CanBeOneRank(recording, *other); };
      if (!std::ranges::all_of(ranks[i], fits)) continue;
      const ReadShard& other = ranks[i].front()->first();
      const int likeness = (other.process_id == recording.first().process_id ? 2 : 0) +
                           (other.folder == recording.first().folder ? 1 : 0);
      if (likeness > best_likeness) std::tie(best, best_likeness) = std::pair(i, likeness);
    }
    if (best == ranks.size()) {
      by_number[recording.rank].push_back(best);
      ranks.emplace_back();
    }
    ranks[best].push_back(&recording);
  }
  return ranks;
}

int SizeOfReplica(const ReplicaRanks& replica) {
  int size = 0;
  for (const ReplicaRank* rank : replica) {
    const Recording& recording = *rank->front();
    size = std::max({size, recording.rank + 1, std::min(recording.first().world_size, kMaxRanks)});
  }
  return size;
}

struct Grouping {
  std::string_view by;
  std::vector<ReplicaRanks> replicas;
};

using ReplicaName = std::function<std::string(const Recording&)>;

// Empty if a name is shared by two processes of one rank.
std::vector<ReplicaRanks> GroupByName(const std::vector<ReplicaRank>& ranks,
                                      const ReplicaName& name_of) {
  std::map<std::string, ReplicaRanks, decltype(&NaturalLess)> named(NaturalLess);
  std::set<std::pair<std::string, int>> taken;
  for (const ReplicaRank& rank : ranks) {
    const std::string name = name_of(*rank.front());
    if (!taken.emplace(name, rank.front()->rank).second) return {};
    named[name].push_back(&rank);
  }
  std::vector<ReplicaRanks> replicas;
  replicas.reserve(named.size());
  for (auto& [name, replica] : named) replicas.push_back(std::move(replica));
  return replicas;
}

// The k-th process of each rank is in the k-th replica.
std::vector<ReplicaRanks> GroupInOrder(const std::vector<ReplicaRank>& ranks) {
  std::vector<std::pair<std::string, const ReplicaRank*>> order;
  for (const ReplicaRank& rank : ranks) {
    const Recording& r = *rank.front();
    order.emplace_back(StrCat(r.data_rank(), " ", r.first().folder, " ", r.host, " ",
                              r.first().gpus, " ", r.first().process_id.value_or(0)),
                       &rank);
  }
  std::ranges::stable_sort(order, NaturalLess,
                           [](const auto& entry) -> std::string_view { return entry.first; });
  std::vector<ReplicaRanks> replicas;
  std::map<int, size_t> seen;
  for (const auto& [key, rank] : order) {
    const size_t turn = seen[rank->front()->rank]++;
    if (turn == replicas.size()) replicas.emplace_back();
    replicas[turn].push_back(rank);
  }
  return replicas;
}

std::vector<std::pair<std::string_view, ReplicaName>> WaysToName(size_t folder_depth) {
  std::vector<std::pair<std::string_view, ReplicaName>> ways = {
      {"data-parallel rank", [](const Recording&) { return std::string(); }}};
  for (size_t depth = 1; depth <= folder_depth; ++depth) {
    ways.emplace_back("folder", [depth](const Recording& r) {
      const std::vector<std::string_view> parts = Split(r.first().folder, '/');
      std::string top;
      for (size_t i = 0; i < std::min(depth, parts.size()); ++i) StrAppend(&top, parts[i], "/");
      return top;
    });
  }
  ways.emplace_back("host", [](const Recording& r) { return r.host; });
  // Each SGLang server begins its files' names with an id of its own.
  ways.emplace_back("name", [](const Recording& r) {
    const std::string& prefix = r.first().prefix;
    return prefix.substr(0, std::min(prefix.rfind("TP-"), Lower(prefix).rfind("rank")));
  });
  return ways;
}

// The way that gives the fewest replicas. One that gives more than the rank numbers need, and no
// whole replica, has only cut replicas apart, as hosts do when a replica spans several.
Grouping GroupReplicas(const std::vector<ReplicaRank>& ranks) {
  Grouping in_order = {"the order of their hosts, GPUs and process ids", GroupInOrder(ranks)};
  if (in_order.replicas.size() < 2) return in_order;
  size_t depth = 0;
  for (const ReplicaRank& rank : ranks) {
    depth = std::max(depth, Split(rank.front()->first().folder, '/').size());
  }
  const auto is_whole = [](const ReplicaRanks& r) { return std::ssize(r) == SizeOfReplica(r); };
  std::optional<Grouping> best;
  for (const auto& way : WaysToName(depth)) {
    const ReplicaName with_data_rank = [&](const Recording& r) {
      return StrCat(way.second(r), " ", r.data_rank());
    };
    for (const ReplicaName& name_of : {way.second, with_data_rank}) {
      std::vector<ReplicaRanks> replicas = GroupByName(ranks, name_of);
      const bool fits =
          replicas.size() == in_order.replicas.size() || std::ranges::any_of(replicas, is_whole);
      if (fits && (!best || replicas.size() < best->replicas.size())) {
        best = {way.first, std::move(replicas)};
      }
    }
  }
  return best.value_or(std::move(in_order));
}

// A launcher that numbers all processes of the job may have put its numbers in the paths.
bool PathsNumberAll(const std::vector<ReplicaRank>& ranks) {
  std::set<int> numbers;
  return std::ranges::all_of(ranks, [&](const ReplicaRank& rank) {
    const std::optional<int> number = RankInPath(rank.front()->first().path);
    return number && numbers.insert(*number).second;
  });
}

// Where the job has each replica begin. A data-parallel rank with no files leaves a gap.
std::vector<int64_t> FirstRanks(const std::vector<ReplicaRanks>& replicas) {
  std::vector<int64_t> first_ranks;
  int64_t next = 0;
  int next_data_rank = 0;
  for (const ReplicaRanks& replica : replicas) {
    int data_rank = INT32_MAX;
    int last_data_rank = 0;
    for (const ReplicaRank* rank : replica) {
      data_rank = std::min(data_rank, rank->front()->data_rank());
      last_data_rank = std::max(last_data_rank, rank->front()->data_rank());
    }
    const int64_t size = SizeOfReplica(replica);
    if (replicas.size() > 1 && data_rank == last_data_rank) {
      next += size * std::max(data_rank - next_data_rank, 0);
    }
    first_ranks.push_back(next);
    next += size;
    next_data_rank = last_data_rank + 1;
  }
  return first_ranks;
}

// The shard is made to state what shard/replica.h needs, if its file did not.
absl::Status PlaceInReplica(ReadShard& shard, int rank, const Replica& replica,
                            const std::shared_ptr<ScratchSpace>& scratch) {
  const bool uneven = replica.size > 0 && replica.first_rank % replica.size != 0;
  if (!shard.rank || uneven || (replica.size > 0 && shard.world_size != replica.size)) {
    const auto restate = [&](pb::ShardInfo& info) {
      info.set_rank(rank);
      if (replica.size > 0) info.set_world_size(replica.size);
      if (uneven) SetProperty(*info.mutable_properties(), kReplicaProperty, "1");
    };
    ASSIGN_OR_RETURN(shard.bytes, RestateShard(shard.bytes, restate, scratch));
  }
  shard.rank = replica.first_rank + rank;
  return absl::OkStatus();
}

// A graph capture states the rank within its replica too.
void MoveCaptures(const std::vector<Recording>& recordings, std::vector<ReadShard>& shards) {
  for (ReadShard& capture : shards) {
    const std::optional<int> rank = capture.is_capture ? capture.StatedRank() : std::nullopt;
    if (!rank) continue;
    std::optional<std::tuple<bool, bool, bool, bool>> best;
    for (const Recording& recording : recordings) {
      if (recording.rank != *rank) continue;
      const ReadShard& trace = recording.first();
      const std::tuple likeness(IsWithin(capture.folder, trace.folder),
                                capture.parallel_ranks == trace.parallel_ranks,
                                capture.host == trace.host, capture.process_id == trace.process_id);
      if (best && likeness <= *best) continue;
      best = likeness;
      capture.rank = trace.rank;
    }
  }
}

}  // namespace

absl::StatusOr<std::string> NumberReplicas(std::vector<ReadShard>& shards,
                                           const std::shared_ptr<ScratchSpace>& scratch) {
  std::vector<ReadShard*> traces;
  for (ReadShard& shard : shards) {
    if (shard.format == kPytorchTrace.name && shard.role == pb::ShardInfo::LAUNCHES &&
        !shard.rank_past_limit) {
      traces.push_back(&shard);
    }
  }
  const std::vector<Recording> recordings = FindRecordings(traces);
  const std::vector<ReplicaRank> ranks = JoinWindows(recordings);
  const auto [by, replicas] = GroupReplicas(ranks);
  const bool several = replicas.size() > 1;
  if (several && PathsNumberAll(ranks)) {
    for (ReadShard* trace : traces) {
      if (const std::optional<int> rank = RankInPath(trace->path)) trace->rank = rank;
    }
    MoveCaptures(recordings, shards);
    return "";
  }
  const std::vector<int64_t> first_ranks = FirstRanks(replicas);
  for (size_t i = 0; i < replicas.size(); ++i) {
    const int size = several ? SizeOfReplica(replicas[i]) : 0;
    if (first_ranks[i] + size > kMaxRanks) {
      return InvalidArgument("%s: with its replica, the job is past the limit of %s",
                             replicas[i].front()->front()->first().path,
                             Counted(kMaxRanks, "rank"));
    }
    const Replica replica = {static_cast<int>(first_ranks[i]), size};
    for (const ReplicaRank* rank : replicas[i]) {
      for (const Recording* recording : *rank) {
        if (!several && recording->rank_from_path) continue;
        for (ReadShard* shard : recording->shards) {
          RETURN_IF_ERROR(PlaceInReplica(*shard, recording->rank, replica, scratch));
        }
      }
    }
  }
  if (!several) return "";
  MoveCaptures(recordings, shards);
  return StrCat("the traces repeat rank numbers, so they were read as ", replicas.size(),
                " replicas, told apart by ", by, " and numbered one after another");
}

}  // namespace purlin
