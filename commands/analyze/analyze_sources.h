// `purlin analyze`: asks the worker about each source, and sets the answers side by side.
#pragma once

#include "commands/run_query.h"

namespace purlin {

absl::StatusOr<Report> AnalyzeSources(const Query& query, const GatewayContext& context);

}  // namespace purlin
