// The metrics that most set several sources apart from the first:
//
//   Metric               Value   Value #2
//   MFMA Utilization         0       71.2
//   L2 Cache Hit Rate     48.0       93.5
//
// A difference weighs more the larger it is relative to the values, and the nearer to its peak the
// metric comes in either source. So a unit that goes from idle to busy comes first, and a rare
// event that becomes ten times as common comes last.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "proto/analysis.pb.h"
#include "proto/messages.h"

namespace purlin {

// Below this share of the larger value, a difference may be noise. The value is a judgement.
inline constexpr double kMinDifferencePercent = 5;

struct SourceDifferences {
  struct Metric {
    // Both are the first source's.
    const pb::SourceOutline::MetricTable* table;
    const pb::SourceOutline::Metric* metric;
    std::vector<double> values;  // for each source; NaN where it has none
    double weight = 0;
  };
  // Names of features, such as "LDS" and "atomics".
  struct Hardware {
    std::vector<std::string> only_here;
    std::vector<std::string> only_in_first;
  };

  bool first_has_metrics = false;
  std::vector<Metric> metrics;     // the weightiest first, and each quantity once
  std::vector<Hardware> hardware;  // for each source
};

// Takes one GPU model of each source, or null. The result points into them.
SourceDifferences FindDifferences(std::span<const pb::SourceOutline::Model* const> sources);

}  // namespace purlin
