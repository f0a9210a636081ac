#include "analysis/trace/memory_peaks.h"

#include <algorithm>
#include <map>

#include "analysis/operators/span_loader.h"
#include "shard/host_schema.h"

namespace purlin {

absl::StatusOr<std::vector<MemoryPeak>> MemoryPeaksOf(const JobShards& job, const Rank& rank) {
  std::map<int64_t, MemoryPeak> by_gpu;
  for (const OpenShard& open : rank.shards) {
    const ShardTable* table = open.shard->FindTable(schema::kMemory);
    if (table == nullptr || HasProperty(*open.shard, schema::kCaptureProperty)) continue;
    ASSIGN_OR_RETURN(const auto gpus, table->ReadIntegers(schema::kGpu));
    ASSIGN_OR_RETURN(const auto allocated, table->ReadIntegers(schema::kPeakAllocated));
    ASSIGN_OR_RETURN(const auto reserved, table->ReadIntegers(schema::kPeakReserved));
    for (size_t row = 0; row < table->rows(); ++row) {
      MemoryPeak& peak =
          by_gpu.try_emplace(gpus[row], MemoryPeak{job.name, rank.number, gpus[row]}).first->second;
      peak.allocated_bytes = std::max(peak.allocated_bytes, allocated[row]);
      peak.reserved_bytes = std::max(peak.reserved_bytes, reserved[row]);
    }
  }
  std::vector<MemoryPeak> peaks;
  peaks.reserve(by_gpu.size());
  for (const auto& [gpu, peak] : by_gpu) peaks.push_back(peak);
  return peaks;
}

}  // namespace purlin
