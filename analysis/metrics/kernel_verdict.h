// What limits one kernel, judged from its counter metrics:
//
//   The limit is memory bandwidth, at 83% of peak.
//
// A unit that is near its peak is the limit. If none is, the kernel's launches may be too short,
// too small, or waiting for data. A share that cannot be true gives no verdict.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "analysis/metrics/metric_run.h"

namespace purlin {

// What kernels with the same verdict have in common.
struct Limit {
  std::string name;      // "memory bandwidth", "latency"
  std::string sentence;  // "The limit is memory bandwidth"
};

// That of a kernel with too few counters.
Limit UnknownLimit();

struct KernelVerdict {
  Limit limit;
  std::string bottleneck;  // with the kernel's own figures
  std::string next;        // what to look at
};

void WantKernelVerdicts(MetricRun& run);

// `kernel` counts in MetricRun::kernels. Empty if no unit's utilisation was measured.
std::optional<KernelVerdict> JudgeKernel(const MetricRun& run, size_t kernel);
// The figures behind the verdict of a kernel that has one.
std::string EvidenceOfKernel(const MetricRun& run, size_t kernel);

// "7.8%", "83%".
std::string RoundedPercent(double share);

}  // namespace purlin
