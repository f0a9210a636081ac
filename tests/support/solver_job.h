// Summaries of a small synthetic solver, with a little noise from run to run.
//
//   const pb::Summary slower = SummaryOfRanks({Slowed(Solver(), 0, 1.25)}, /*seed=*/1);
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "analysis/summary/summary.h"
#include "tests/support/shard_builder.h"

namespace purlin {

struct SolverKernel {
  std::string name;
  double nanoseconds = 0;
  int launches = 1;       // in a round
  int64_t gap_ns = 2000;  // before each launch
};
using SolverKernels = std::vector<SolverKernel>;

// A round takes 854 µs in kernels, and 18 µs between them.
inline SolverKernels Solver() {
  return {{"flux", 400'000},   {"smooth", 150'000, 2}, {"restrict", 60'000},
          {"prolong", 50'000}, {"norm", 20'000},       {"pack", 8'000, 3}};
}

inline SolverKernels Slowed(SolverKernels kernels, size_t index, double factor) {
  kernels[index].nanoseconds *= factor;
  return kernels;
}

inline SolverKernels AllSlowed(SolverKernels kernels, double factor) {
  for (SolverKernel& kernel : kernels) kernel.nanoseconds *= factor;
  return kernels;
}

// Each kernel drifts by up to 0.7% with the seed, alike on all ranks, and each launch by up
// to 1.7%.
inline pb::Summary SummaryOfRanks(const std::vector<SolverKernels>& ranks, uint32_t seed = 0,
                                  int rounds = 12) {
  const auto factor = [](std::mt19937& random, double max_change) {
    return 1 + max_change * (static_cast<double>(random() % 2001) / 1000 - 1);
  };
  std::mt19937 noise(seed + 1'000'000);
  std::vector<RankShards> shards;
  for (SolverKernels kernels : ranks) {
    std::mt19937 drift(seed);
    for (SolverKernel& kernel : kernels) kernel.nanoseconds *= factor(drift, 0.007);
    std::vector<TestLaunch> launches;
    int64_t now = 1'000'000;
    for (int round = 0; round < rounds; ++round) {
      for (const SolverKernel& kernel : kernels) {
        for (int i = 0; i < kernel.launches; ++i) {
          const auto duration = static_cast<int64_t>(kernel.nanoseconds * factor(noise, 0.017));
          launches.push_back({kernel.name, now + kernel.gap_ns, duration});
          now += kernel.gap_ns + duration;
        }
      }
    }
    shards.push_back(RankOf(static_cast<int>(shards.size()), {TraceShard(launches)}));
  }
  return SummarizeWorkload(WorkloadOf(std::move(shards)))->jobs(0).summary();
}

}  // namespace purlin
