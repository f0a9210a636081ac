// Ranks that launched kernels without timing them, as with only a counter pass of ROCm 6.2.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/merge/rank.h"

namespace purlin {

// Whether its times were recorded, but then rounded beyond use.
bool LostItsTiming(const Rank& rank);

class UntimedRanks {
 public:
  // For each rank of one job, in order.
  void Add(int rank, int64_t launches, bool timed);
  // Only if other ranks are timed: a job with no timing at all shows that plainly.
  std::optional<std::string> Warning(const std::string& job) const;

 private:
  std::vector<int64_t> untimed_;
  int64_t timed_ = 0;
};

}  // namespace purlin
