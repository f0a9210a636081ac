// What a timeline draws, and how it is summed where a screen cannot show it all.
//
//   slices   |a||b| |c|  |d.................| |e|       |f||g|
//   cells    |       |       |       |       |       |       |
//   shown    |3 sum...|  |d.................| |e|       |2 sum|
//
// A lane is a row of slices that do not overlap. At level L, its time is cut into cells of 2^L ns.
// A slice as long as a cell is shown as itself, and so is one that is alone in its cell. The others
// are summed with those that begin in the same cell, kind by kind. A sum has their number, their
// total time and the longest of them, so every level has the same busy time of each kind.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/replay/rank_graph.h"
#include "base/numbers.h"

namespace purlin {

// The kinds of time on a critical path (TimeKind) are kinds of slices too, and come before these.
enum class SliceKind : uint8_t { kRange = kTimeKinds, kOperator, kCall };
inline constexpr size_t kSliceKinds = static_cast<size_t>(SliceKind::kCall) + 1;
constexpr SliceKind SliceKindOf(TimeKind kind) { return static_cast<SliceKind>(kind); }

enum class LaneRole : uint8_t {
  // A whole rank in one lane: at each moment a kernel that computes, or else one that communicates,
  // or else a copy. A rank without GPU work has its outermost operators and calls here.
  kSummary,
  kStream,
  kThread,
  kCriticalPath,
  kSteps,
};

// A slice as itself, or the slices of one kind in one cell. Times are nanoseconds.
struct LaneSlice {
  // The sums of one cell have the same two: from its first slice's start to its last one's end.
  int64_t start = 0;
  int64_t end = 0;
  SliceKind kind = SliceKindOf(TimeKind::kKernel);
  bool summed = false;
  int64_t count = 1;
  int64_t busy_ns = 0;
  // The rest is of the longest slice.
  int64_t longest_ns = 0;
  int64_t id = 0;  // its place among the slices of its rank, or of the job's own lanes
  int64_t name = 0;
  // Another slice of its rank. A GPU event has the call that launched it, and a call its first
  // event. A slice of a summary or of the critical path has the slice that it stands for.
  int64_t link = kNullInt;
  int64_t rank = kNullInt;  // set on the critical path
};

// Appends what `level` shows of some slices of one lane. They are in order of start, and may
// already be summed at a lower level.
void AppendAtLevel(std::span<const LaneSlice> slices, int level, std::vector<LaneSlice>& shown);

// The lowest level at which `length_ns` has no more than `cells` cells.
int LevelFor(int64_t length_ns, int64_t cells);

}  // namespace purlin
