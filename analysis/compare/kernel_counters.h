// What a summary's counters say about the mean launch of a kernel.
#pragma once

#include <optional>
#include <string_view>

#include "gpu/roofline_counters.h"
#include "gpu/roofline_gpu.h"
#include "proto/messages.h"
#include "proto/summary.pb.h"

namespace purlin {

// Times are nanoseconds.
struct KernelRoof {
  LaunchWork work;       // of a mean launch
  double time = 0;       // the total of the launch shapes that have the counters
  double best_time = 0;  // the same at the roofline, and never more
  int limiter = kNoLimiter;
  bool impossible = false;  // some shape runs far above its roof, so that only `work` holds
  // The same if each level of memory, or the vector or matrix units, were all that took time.
  PerLevel memory_times{};
  double vector_time = 0;
  double matrix_time = 0;
};

// It must not outlive the job.
class KernelCounters {
 public:
  explicit KernelCounters(const pb::SourceSummary::Job& job);

  // NaN if it was not collected.
  double Mean(const pb::KernelSummary& kernel, std::string_view counter) const;
  std::optional<KernelRoof> Roof(const pb::KernelSummary& kernel) const;
  const pb::Gpu& gpu() const { return gpu_; }

 private:
  std::vector<std::string> names_;
  const pb::Gpu& gpu_;
  GpuModel model_;
  std::optional<CounterRecipe> recipe_;
};

}  // namespace purlin
