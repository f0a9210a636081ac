// The present state of a series, for dashboards: its latest job beside its baseline.
//
//   const SeriesStatus status = StatusOfSeries(series, FindRegressions(series), NowMicros());
//   // step_seconds = {.latest = 0.52, .baseline = 0.47}, regression_share = 0.11
//
// The latest job is the latest complete one, if the series has any. The baseline is the comparable
// runs before the first open regression, or else before that job. If they or the job are windows,
// they are scaled to the job's work, so it is the ratio of the two figures that shows a slowdown.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "analysis/fleet/regressions.h"

namespace purlin {

// Times are for a mean rank. What was not measured is NaN.
struct SeriesStatus {
  struct Figure {
    double latest = kNullDouble;
    double baseline = kNullDouble;  // the median
  };

  Figure elapsed_seconds;
  Figure step_seconds;
  Figure roofline_share;
  std::array<Figure, kPeakBlocks.size()> peak_shares;
  // The latest job's costliest kernels, and the time of each, for one step if steps are marked.
  // `kernel_seconds` ends with one more figure, for all other kernels.
  std::vector<std::string> kernels;
  std::vector<Figure> kernel_seconds;
  double exposed_communication_share = 0;  // of the latest job's time, like the next
  double straggler_loss_share = 0;
  double regression_share = 0;  // what the open regressions add to a job's time
  double gpu_hours_lost = 0;    // to them
  double week_gpu_hours = 0;    // of the jobs of the last seven days
};

SeriesStatus StatusOfSeries(const Series& series, std::span<const SeriesRegression> regressions,
                            int64_t now_micros);

}  // namespace purlin
