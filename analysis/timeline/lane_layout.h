// How the lanes of one rank, or the job's own, lie in a string of bytes.
//
//   length of the index | index | chunks of names | chunks of sums | chunks of slices
//
// The slices of all lanes are one table, lane after lane, so a slice's id is its row. A view reads
// a lane in tiles of 256 cells (slices.h). A tile with few slices is summed when it is read, and
// one with many has its sums in the second table. So no tile costs more than a few thousand rows,
// however many slices it covers. A slice belongs to the tile in which it begins.
#pragma once

#include <bit>
#include <cstdint>

#include "analysis/timeline/slices.h"

namespace purlin::lanes {

// Times count from the start of the rank or the job. A page's numbers hold 53 bits, and these are
// 52 days.
inline constexpr int64_t kMaxTime = int64_t{1} << 52;

inline constexpr int kTileBits = 8;
// With more slices, a tile's sums are kept. They then take about a third of the rows of the slices.
inline constexpr int64_t kMaxSlicesToSum = 2048;
// All tiles of a long lane are kept this far below the level at which it is one tile. A view of the
// whole lane, up to 2,048 cells wide, then needs only the first bytes and none of the slices.
inline constexpr int kWholeLevels = 4;
inline constexpr size_t kNamesPerChunk = 128;

inline int TopLevelOf(int64_t end) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(end) >> kTileBits));
}

// The first columns of both tables.
enum SharedColumn : uint8_t { kStart, kLength, kKind, kName, kLink, kRank, kSharedColumns };
// The others of the sums. kCount is negative where it is summed.
enum SumColumn : uint8_t { kCount = kSharedColumns, kBusy, kLongest, kId, kSumColumns };
// The others of the slices, as in SliceFacts.
enum FactColumn : uint8_t {
  kNextLaunched = kSharedColumns,
  kLaunched,
  kDispatch,
  kBytes,
  kKernel,
  kOperator,
  kRange,
  kShapes,
  kModule,
  kPython,
  kSliceColumns
};

}  // namespace purlin::lanes
