// The most GPU memory that PyTorch's caching allocator held while a rank was recorded.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/merge/rank.h"

namespace purlin {

// The two peaks need not fall at the same time. What the trace does not state is kNullInt.
struct MemoryPeak {
  std::string job;
  int rank = 0;
  int64_t gpu = kNullInt;              // as PyTorch numbers it in that process
  int64_t allocated_bytes = kNullInt;  // in tensors
  int64_t reserved_bytes = kNullInt;   // taken from the driver, in use or not
};

// One for each GPU, in order. Empty unless the rank was recorded with profile_memory=True.
absl::StatusOr<std::vector<MemoryPeak>> MemoryPeaksOf(const JobShards& job, const Rank& rank);

}  // namespace purlin
