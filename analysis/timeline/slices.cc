#include "analysis/timeline/slices.h"

#include <algorithm>
#include <array>
#include <optional>

namespace purlin {
namespace {

void AppendSums(std::span<const LaneSlice> cell, std::vector<LaneSlice>& shown) {
  std::array<std::optional<LaneSlice>, kSliceKinds> sums;
  for (const LaneSlice& slice : cell) {
    std::optional<LaneSlice>& sum = sums[static_cast<size_t>(slice.kind)];
    const int64_t count = slice.count + (sum ? sum->count : 0);
    const int64_t busy_ns = slice.busy_ns + (sum ? sum->busy_ns : 0);
    if (!sum || slice.longest_ns > sum->longest_ns) sum = slice;
    sum->count = count;
    sum->busy_ns = busy_ns;
  }
  for (std::optional<LaneSlice>& sum : sums) {
    if (!sum) continue;
    sum->start = cell.front().start;
    sum->end = cell.back().end;
    sum->summed = true;
    shown.push_back(*sum);
  }
}

}  // namespace

void AppendAtLevel(std::span<const LaneSlice> slices, int level, std::vector<LaneSlice>& shown) {
  const auto is_short = [&](const LaneSlice& slice) { return slice.longest_ns >> level == 0; };
  for (size_t first = 0; first < slices.size();) {
    size_t last = first + 1;
    while (last < slices.size() && is_short(slices[first]) && is_short(slices[last]) &&
           slices[last].start >> level == slices[first].start >> level) {
      ++last;
    }
    if (last == first + 1) {
      shown.push_back(slices[first]);
    } else {
      AppendSums(slices.subspan(first, last - first), shown);
    }
    first = last;
  }
}

int LevelFor(int64_t length_ns, int64_t cells) {
  int level = 0;
  while (length_ns > 0 && (length_ns - 1) >> level >= cells) ++level;
  return level;
}

}  // namespace purlin
