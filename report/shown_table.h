// The part of a table that people see.
#pragma once

#include <string>

#include "report/report.h"

namespace purlin {

// A copy with only the first `shown_rows` rows, whose note also says how many were left out, unless
// it starts with "Showing " already. It is streamed only if `table` is, shows every row, and has no
// view.
absl::StatusOr<Table> ShownPartOf(const Table& table);

}  // namespace purlin
