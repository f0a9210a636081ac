// The command `ranks`.
#pragma once

#include "commands/query_context.h"

namespace purlin {

absl::StatusOr<Report> ReportRanks(const Query& query, const QueryContext& context);

}  // namespace purlin
