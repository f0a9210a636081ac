// The command `ranks`.
#pragma once

#include "commands/run_query.h"

namespace purlin {

absl::StatusOr<Report> ReportRanks(const Query& query, const GatewayContext& context);

}  // namespace purlin
