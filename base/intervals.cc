#include "base/intervals.h"

namespace purlin {

int64_t UnionLength(std::vector<Interval> intervals) {
  if (!std::ranges::is_sorted(intervals, {}, &Interval::start)) {
    std::ranges::sort(intervals, {}, &Interval::start);
  }
  IntervalUnion covered;
  for (const Interval& interval : intervals) covered.Add(interval);
  return covered.length();
}

}  // namespace purlin
