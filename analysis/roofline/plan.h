// What a roofline settles before it reads any counter: each rank's GPU, and each job's recipe.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "analysis/merge/scan.h"
#include "gpu/roofline_counters.h"
#include "gpu/roofline_gpu.h"

namespace purlin {

// What the ranks hold, job by job.
struct RooflineSurvey {
  struct RankFacts {
    int number = 0;
    std::string gfx;
    std::string product;
    int compute_units = 0;
    int unpartitioned_dies = 0;  // as in GpuEvidence
    bool has_counters = false;
  };
  struct Job {
    std::vector<RankFacts> ranks;
    std::set<std::string> counters;
  };

  static absl::StatusOr<RooflineSurvey> Of(const Workload& workload, Diagnostics& diagnostics);
  std::vector<std::string> AllCounters() const;

  std::vector<Job> jobs;
  // ROCm 7 changed the columns of a trace and how it writes an agent, and the dumps follow.
  bool has_rocm6_trace = false;
  bool has_streams = false;
};

struct RooflinePlan {
  struct Place {
    size_t gpu;
    size_t recipe;
  };

  // With `all_counters`, those that no recipe uses are read too. A job of a bundle that cannot have
  // a roofline is left out with a warning, unless none can.
  static absl::StatusOr<RooflinePlan> Make(const Workload& workload, const RooflineSurvey& survey,
                                           std::string_view arch, bool all_counters,
                                           Diagnostics& diagnostics);

  // Null if the rank is left out.
  const Place* PlaceOf(size_t job, int rank) const;

  std::vector<std::string> counters;  // in order; every recipe takes its values like this
  std::vector<RooflineGpu> gpus;
  std::vector<CounterRecipe> recipes;
  std::map<std::pair<size_t, int>, Place> places;  // by job and rank
};

// The position of a job that a scan of the workload hands out.
inline size_t IndexOfJob(const Workload& workload, const JobShards& job) {
  return &job - workload.jobs.data();
}

}  // namespace purlin
