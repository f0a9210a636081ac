// The commands that look across all stored jobs.
#pragma once

#include <span>

#include "analysis/fleet/series.h"
#include "commands/query_context.h"

namespace purlin {

absl::StatusOr<Report> ReportRegressions(const Query& query, const QueryContext& context);
absl::StatusOr<Report> ReportTop(const Query& query, const QueryContext& context);

// The table of `regressions --between`. `pair` is that flag's value.
absl::Status AddBetween(std::span<const Series> all, const std::string& pair, Report& report);

}  // namespace purlin
