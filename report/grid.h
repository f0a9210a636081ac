// A table as aligned columns that fit the window. Heads are folded, then names are shortened and
// text is wrapped; if that is not enough, the columns are dealt into panels one below the other.
#pragma once

#include "report/output.h"
#include "report/report.h"
#include "report/text.h"

namespace purlin {

// Draws every row. A streamed table is read once to measure it, and once for each panel.
absl::Status DrawGrid(const Table& table, const TextOptions& options, Output& output);

}  // namespace purlin
