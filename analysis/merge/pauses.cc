#include "analysis/merge/pauses.h"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace purlin {

void AddPauses(const Rank& rank, pb::Summary& summary) {
  const std::vector<Launch>& launches = rank.launches;
  if (rank.timing == Rank::Timing::kNone || launches.empty()) return;
  const std::vector<uint32_t> order = rank.LaunchesByStart();
  std::vector<int64_t> file_ends(rank.shards.size(), INT64_MIN);
  for (const Launch& launch : launches) {
    int64_t& end = file_ends[rank.SiteOf(launch).shard];
    end = std::max(end, launch.start + launch.duration);
  }

  int64_t origin = launches[order[0]].start;  // moves on by the time that was not observed
  int64_t observed_to = origin;
  int64_t busy_to = origin;
  int64_t longest_gap = 0;
  std::vector<int64_t> last_starts(rank.kernels.size());  // since the origin
  std::vector<int64_t> absences(rank.kernels.size());
  for (const uint32_t i : order) {
    const Launch& launch = launches[i];
    if (launch.start > observed_to) {
      origin += launch.start - observed_to;
    } else {
      longest_gap = std::max(longest_gap, launch.start - busy_to);
    }
    observed_to = std::max(observed_to, file_ends[rank.SiteOf(launch).shard]);
    busy_to = std::max(busy_to, launch.start + launch.duration);
    const uint32_t kernel = rank.ShapeOf(launch).kernel;
    absences[kernel] = std::max(absences[kernel], launch.start - origin - last_starts[kernel]);
    last_starts[kernel] = launch.start - origin;
  }
  summary.mutable_ranks(0)->set_longest_gap_ns(longest_gap);
  for (pb::KernelSummary& kernel : *summary.mutable_kernels()) {
    if (const auto id = rank.kernels.Find(kernel.name()))
      kernel.set_longest_absence_ns(std::max(absences[*id], busy_to - origin - last_starts[*id]));
  }
}

}  // namespace purlin
