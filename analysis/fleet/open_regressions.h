// The regressions of all series that still stand, with what they have cost and have in common.
//
//   const OpenRegressions open = CollectOpenRegressions(all_series, {});
//   // causes[0]: kernel = "flux(double*)", series = {&climate, &ocean}, percent = 25,
//   //            labels = {{"rocm", "7.0", "7.1"}}, gpu_hours_lost = 154
//
// One upgrade can slow the same kernel in a hundred series. So regressions are joined by their
// kernel and cause, and a label is named with them if it changed in the same way in at least half
// of those series. A label that differs in every run, such as a commit, drops out that way.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "analysis/fleet/regressions.h"

namespace purlin {

struct OpenRegressionOptions {
  int64_t since = INT64_MIN;  // sets apart those that began earlier; microseconds since 1970
  // Where the series hold only some of their runs, they may lack the accepted one.
  AcceptedJobs accepted;
  // A server has the answers ready.
  std::function<std::vector<SeriesRegression>(const Series&)> find = FindRegressions;
};

// A value is "none" if the run lacks the label.
struct LabelChange {
  std::string name;
  std::string before;
  std::string after;

  auto operator<=>(const LabelChange&) const = default;
};

struct OpenRegression : SeriesRegression {
  const Series* series = nullptr;
  double gpu_hours_lost = 0;
  std::vector<LabelChange> labels;  // those that change least often in the series come first
  const pb::AcceptedRegression* acceptance = nullptr;
};

struct SharedCause {
  const std::string* kernel = nullptr;
  RegressionCause cause = RegressionCause::kSlowerLaunches;
  double percent = 0;  // the median
  double gpu_hours_lost = 0;
  std::vector<const Series*> series;  // in order of name
  std::string first_slow_job;         // of the first of them
  std::vector<LabelChange> labels;    // the most widely shared first
};

// Each list has the costliest first.
struct OpenRegressions {
  std::vector<OpenRegression> regressions;
  std::vector<SharedCause> causes;       // of those
  std::vector<OpenRegression> earlier;   // open too, but they began before `since`
  std::vector<OpenRegression> accepted;  // one by one, and so not open
};

// It points into `all`.
OpenRegressions CollectOpenRegressions(std::span<const Series> all,
                                       const OpenRegressionOptions& options);

struct SeriesHistory {
  struct KernelTime {
    const std::string* kernel = nullptr;
    size_t run = 0;
    double per_launch_ns = 0;
  };

  Series scaled;                    // to the work of its latest window, if it has any
  std::vector<KernelTime> kernels;  // those with the costliest regressions, by name and run
};

SeriesHistory HistoryOf(const Series& series, const OpenRegressions& open);

}  // namespace purlin
