// How long the chosen launches take, in up to 20 bins. The bins are equally wide unless the
// durations span more than a factor of ten; each is then wider than the last by the same factor.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/kernels/top_kernels.h"
#include "analysis/metrics/group_launches.h"

namespace purlin {

struct DurationHistogram {
  struct Bin {
    int64_t launches = 0;
    double total_ns = 0;  // scaled by a bundle's weights
  };

  std::vector<Bin> bins;          // none if the launches were not timed
  std::vector<int64_t> edges_ns;  // bin i is from edge i up to, but without, edge i + 1
  double total_ns = 0;
  bool logarithmic = false;
};

absl::StatusOr<DurationHistogram> MeasureDurations(const Workload& workload, const TopKernels& top,
                                                   const LaunchChoice& choice);

}  // namespace purlin
