// Stretches of time, and the length that several cover together.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace purlin {

struct Interval {
  int64_t start;
  int64_t end;
};

// The length of a union of intervals that are added in order of their starts.
class IntervalUnion {
 public:
  void Add(const Interval& interval) {
    if (interval.end <= covered_to_) return;
    length_ += interval.end - std::max(interval.start, covered_to_);
    covered_to_ = interval.end;
  }
  int64_t length() const { return length_; }

 private:
  int64_t length_ = 0;
  int64_t covered_to_ = INT64_MIN;
};

// The same for intervals in any order.
int64_t UnionLength(std::vector<Interval> intervals);

}  // namespace purlin
