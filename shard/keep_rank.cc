#include "shard/keep_rank.h"

#include <set>
#include <vector>

#include "base/strings.h"

namespace purlin {

absl::Status KeepRank(int64_t chosen, Workload& workload) {
  std::set<int64_t> known;
  for (JobShards& job : workload.jobs) {
    for (const RankShards& rank : job.ranks) known.insert(rank.rank);
    std::erase_if(job.ranks, [&](const RankShards& rank) { return rank.rank != chosen; });
    job.one_rank_chosen = true;
  }
  if (!known.contains(chosen)) {
    return NotFound("there is no rank %d; the source has %s", chosen,
                    ListRanges(std::vector<int64_t>(known.begin(), known.end())));
  }
  for (const JobShards& job : workload.jobs) {
    if (job.ranks.empty()) {
      workload.warnings.push_back(StrCat(job.name, ": left out, since it has no rank ", chosen));
    }
  }
  std::erase_if(workload.jobs, [](const JobShards& job) { return job.ranks.empty(); });
  return absl::OkStatus();
}

}  // namespace purlin
