#include "worker/scan_memory.h"

#include <algorithm>

namespace purlin {
namespace {

// `report` and `diagnose` take the most. They took 20 to 21 times the stored bytes of a PyTorch
// trace and of a kernel trace, which was 250 bytes for each of the second's launches.
constexpr int64_t kMemoryPerStoredByte = 24;
constexpr int64_t kMemoryPerLaunch = 256;
// For its tables and their encoding, and for what it keeps of each rank. These are judgements.
constexpr int64_t kMemoryOfAnyScan = 8 << 20;
constexpr int64_t kMemoryKeptOfRank = 8 << 10;
// A scan whose ranks would take no more all at once needs about a second of one core at most.
constexpr int64_t kMemoryOfSmallScan = 64 << 20;

}  // namespace

MemoryNeed MemoryForScan(std::span<const ResolvedSource> sources, bool one_rank) {
  int64_t ranks = 0;
  int64_t of_largest_rank = 0;
  int64_t of_all_ranks = 0;
  for (const ResolvedSource& source : sources) {
    for (const ResolvedSource::Member& member : source.members) {
      const pb::Revision& revision = member.job.revision();
      const int64_t stored_ranks = std::max(1, revision.ranks());
      const int64_t of_rank = std::max(kMemoryPerStoredByte * revision.bytes(),
                                       kMemoryPerLaunch * revision.launches()) /
                              stored_ranks;
      const int64_t read_ranks = one_rank ? 1 : stored_ranks;
      ranks += read_ranks;
      of_largest_rank = std::max(of_largest_rank, of_rank);
      of_all_ranks += read_ranks * of_rank;
    }
  }
  const int64_t in_flight =
      std::min(of_all_ranks, of_largest_rank * static_cast<int64_t>(ThreadCount()));
  return {of_all_ranks <= kMemoryOfSmallScan ? Lane::kSmallScan : Lane::kScan,
          kMemoryOfAnyScan + in_flight + ranks * kMemoryKeptOfRank};
}

}  // namespace purlin
