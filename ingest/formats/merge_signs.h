// Notices, at almost no cost for each event, that a PyTorch trace holds more than one process.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <utility>

#include "base/numbers.h"

namespace purlin {

// Processes and names are any numbers that tell them apart.
class MergeSigns {
 public:
  void AddHostEvent(int64_t process);
  void AddGpuEvent(int64_t process, bool process_is_device);
  void AddCall(int64_t correlation, int64_t name);
  void AddKernel(int64_t correlation, int64_t device);
  void AddStep(int64_t name, int64_t start, int64_t end);

  // The events bear several process ids, and so it may be possible to split them.
  bool has_several_processes() const { return several_hosts_ || (several_gpus_ && renamed_gpu_); }

  // What one process has only once is there twice: a step, or most of the correlation ids.
  bool repeats_itself() const;

 private:
  // What came with each of the first correlation ids, and whether the id was used again.
  using Sample = absl::flat_hash_map<int64_t, std::pair<int64_t, bool>>;

  int64_t host_ = kNullInt;
  int64_t gpu_ = kNullInt;
  bool several_hosts_ = false;
  bool several_gpus_ = false;
  bool renamed_gpu_ = false;
  Sample calls_;
  Sample kernels_;
  absl::flat_hash_map<int64_t, std::pair<int64_t, int64_t>> steps_;  // start and end, by name
  bool step_repeats_ = false;
};

}  // namespace purlin
