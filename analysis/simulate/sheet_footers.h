// Finds the rows of a sheet of shapes that are no shapes: totals, averages, footers and notes.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/csv.h"

namespace purlin {

enum class SheetRowKind {
  kShape,       // or meant as one: a mistake in it is an error
  kSummary,     // of other rows
  kNote,        // it holds no sizes
  kMaybeTotal,  // a shape whose sizes are the sums of those above, with nothing else to tell
};

// For each row. `size_columns` are those that a shape cannot do without.
std::vector<SheetRowKind> ClassifySheetRows(const CsvDocument& sheet,
                                            std::span<const size_t> size_columns);

}  // namespace purlin
