// Lines up two ranks' recordings of the same calls, where either may lack the first or last ones.
//
// A collective, or a send with its receive, ends at about the same moment on each rank. So the
// right offset is the one at which the gaps between ends agree best, whatever the clocks say. Steps
// that repeat exactly fit at many offsets, so only a much better fit moves them.
#pragma once

#include <cstdint>
#include <functional>

namespace purlin {

struct TwoSequences {
  int64_t ours = 0;  // the number of calls, at least one
  int64_t theirs = 0;
  std::function<int64_t(int64_t)> our_end;
  std::function<int64_t(int64_t)> their_end;
  std::function<bool(int64_t ours, int64_t theirs)> alike;  // whether they can be one call
};

// Which of their calls our first one is; negative if it came before them all.
int64_t AlignCalls(const TwoSequences& calls);

// Wraps where a damaged file's timestamps would overflow.
inline int64_t WrappingDifference(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}

}  // namespace purlin
