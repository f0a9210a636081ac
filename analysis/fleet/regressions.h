// Finds the lasting slowdowns in a series of runs.
//
//   for (const SeriesRegression& regression : FindRegressions(series)) ...
//   // first = 11, kernel = "restrict(double*)", cause = kSlowerLaunches, percent = 8
//
// Only complete runs under the same conditions are compared. Each kernel's time per launch is
// followed through them (tracks.h) and split into levels (compare/change_points.h). A rise that
// still stands is a regression. The job's elapsed time is then treated likewise, and a rise in it
// counts as far as the kernels' regressions do not explain it. Windows are first scaled to the same
// work (windows.h).
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/fleet/series.h"

namespace purlin {

enum class RegressionCause {
  kSlowerLaunches,
  kMoreLaunches,
  kNewKernel,
  kSeveralKernels,
  kMostKernels,
  kIdle,
  kExposedCommunication,
  kExposedCopies,
};
// "slower launches"
std::string_view NameOf(RegressionCause cause);

// Noise may place the same change this many runs off, in the job's total or as more runs come. The
// value is judgement.
inline constexpr int64_t kMaxMisplacedRuns = 4;

struct SeriesRegression {
  size_t first = 0;                     // positions in the series: the first slow run,
  size_t before = 0;                    // and the comparable one before it
  const std::string* kernel = nullptr;  // null if no kernel accounts for it
  RegressionCause cause = RegressionCause::kSlowerLaunches;
  double percent = 0;      // of the kernel's time per launch, or else of the job's time
  double job_percent = 0;  // what it adds to the job's time
  double added_ns = 0;     // the same, in the units of JobIndexEntry::times
  // Set instead for windows without steps, whose units differ: its share of a slow run's time.
  std::optional<double> share;
  int64_t slow_runs = 0;
  bool with_most_kernels = false;                // they became slower in the same run
  std::vector<const std::string*> former_names;  // of the kernel
};

// Those that still stand, by run and then by size.
std::vector<SeriesRegression> FindRegressions(const Series& series);

// In the runs from the first slow one on.
double GpuHoursLost(const Series& series, const SeriesRegression& regression);

}  // namespace purlin
