#include "ingest/front_ends.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "base/strings.h"
#include "ingest/formats/pytorch.h"
#include "ingest/paths.h"
#include "shard/host_schema.h"
#include "shard/restated_shard.h"
#include "shard/shard.h"
#include "shard/skip_kinds.h"
#include "shard/trace_schema.h"

namespace purlin {
namespace {

// PyTorch records launch calls only if it is asked for the GPU's activity.
constexpr std::string_view kAllKernelsLost =
    "the trace has no kernel at all. Look for an error of CUPTI or roctracer in the program's "
    "output, and for a second profiler";

class TracedRanks {
 public:
  void Add(const ReadShard& shard) {
    if (const std::optional<int> rank = shard.StatedRank()) ranks_.insert(*rank);
    if (shard.process_id) processes_.emplace(shard.host, *shard.process_id);
    patterns_.insert(WithoutDigits(shard.prefix));
    prefixes_.insert(shard.prefix);
    world_size_ = std::max(world_size_, shard.world_size);
    all_state_ranks_ = all_state_ranks_ && shard.rank;
  }

  // Whether the CPU-only trace may be a rank's, or one of a rank's windows.
  bool MayInclude(const ReadShard& shard) const {
    const std::optional<int> rank = shard.StatedRank();
    if (shard.parallel_ranks || (rank && !ranks_.contains(*rank))) return true;
    if (shard.merged) return false;
    if (shard.process_id && processes_.contains({shard.host, *shard.process_id})) return true;
    if (prefixes_.contains(shard.prefix)) return true;
    const bool complete = all_state_ranks_ && world_size_ > 0 && std::ssize(ranks_) >= world_size_;
    if (complete && !rank) return false;
    // Its name is all that is left to go by.
    return patterns_.contains(WithoutDigits(shard.prefix));
  }

 private:
  std::set<int> ranks_;
  std::set<std::pair<std::string, int64_t>> processes_;  // host and id
  std::set<std::string> prefixes_;
  std::set<std::string> patterns_;
  int world_size_ = 0;
  bool all_state_ranks_ = true;
};

// A runtime call and the driver call within it have one correlation id, and count once.
absl::StatusOr<int64_t> CountLaunchCalls(std::shared_ptr<const ByteSource> bytes) {
  ASSIGN_OR_RETURN(const auto shard, Shard::Open(std::move(bytes)));
  const ShardTable& spans = *shard->FindTable(schema::kSpans);
  ASSIGN_OR_RETURN(const std::vector<int64_t> kinds, spans.ReadIntegers(schema::kKind));
  ASSIGN_OR_RETURN(const std::vector<int64_t> names, spans.ReadIntegers(schema::kName));
  ASSIGN_OR_RETURN(const std::vector<int64_t> ids, spans.ReadIntegers(schema::kCorrelation));
  std::set<int64_t> launches;
  for (size_t i = 0; i < kinds.size(); ++i) {
    if (kinds[i] != static_cast<int64_t>(SpanKind::kCall) || ids[i] == kNullInt) continue;
    const std::string& name = shard->Text(names[i]);
    if (Contains(name, "GraphLaunch") || (Contains(name, "Launch") && Contains(name, "Kernel")))
      launches.insert(ids[i]);
  }
  return std::ssize(launches);
}

void MarkAsHostOnly(int64_t launch_calls, pb::ShardInfo& info) {
  info.set_role(pb::ShardInfo::LAUNCHES);
  SetProperty(*info.mutable_properties(), schema::kHostOnlyProperty, "1");
  if (launch_calls == 0) return CountSkip(*info.mutable_skips(), skips::kNoKernels);
  CountSkip(*info.mutable_skips(), skips::kLostKernels,
            {.count = launch_calls, .detail = kAllKernelsLost});
}

}  // namespace

absl::StatusOr<std::string> WhyNoGpuEvents(const ReadShard& shard) {
  if (shard.host_bytes != nullptr) {
    ASSIGN_OR_RETURN(const int64_t launch_calls, CountLaunchCalls(shard.host_bytes));
    if (launch_calls > 0) return StrCat("it has launch calls, but ", kAllKernelsLost);
  }
  return "this PyTorch trace has no GPU events; record with ProfilerActivity.CUDA among the "
         "activities";
}

absl::Status AcceptHostOnlyTraces(std::vector<ReadShard>& shards,
                                  const std::shared_ptr<ScratchSpace>& scratch) {
  TracedRanks named;
  bool any_named = false;
  for (const ReadShard& shard : shards) {
    if (shard.host_bytes == nullptr || !(shard.StatedRank() || shard.parallel_ranks)) continue;
    named.Add(shard);
    any_named = true;
  }
  for (ReadShard& shard : shards) {
    if (shard.host_bytes == nullptr) continue;
    if (any_named && !shard.StatedRank() && !named.MayInclude(shard)) continue;
    ASSIGN_OR_RETURN(const int64_t launch_calls, CountLaunchCalls(shard.host_bytes));
    const auto restate = [&](pb::ShardInfo& info) { MarkAsHostOnly(launch_calls, info); };
    ASSIGN_OR_RETURN(shard.bytes, RestateShard(std::move(shard.host_bytes), restate, scratch));
    shard.format = kPytorchTrace.name;
    shard.role = pb::ShardInfo::LAUNCHES;
    shard.host_only = shard.has_host_activity = shard.has_skips = true;
    shard.cpu_only = shard.unreadable = false;
  }
  return absl::OkStatus();
}

std::vector<std::string> DropFrontEnds(std::vector<ReadShard>& shards) {
  TracedRanks traced;
  for (const ReadShard& shard : shards) {
    if (shard.records_process()) traced.Add(shard);
  }
  std::vector<std::string> paths;
  std::erase_if(shards, [&](const ReadShard& shard) {
    const bool is_front_end = shard.cpu_only && !traced.MayInclude(shard);
    if (is_front_end) paths.push_back(shard.path);
    return is_front_end;
  });
  // Those that stay only carry a warning, and make no rank of their own.
  for (ReadShard& shard : shards) {
    if (shard.cpu_only) shard.rank.reset();
  }
  return paths;
}

}  // namespace purlin
