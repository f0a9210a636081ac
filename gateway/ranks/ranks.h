// The command `ranks`.
#pragma once

#include "gateway/commands.h"

namespace purlin {

absl::StatusOr<Report> ReportRanks(const Query& query, const GatewayContext& context);

}  // namespace purlin
