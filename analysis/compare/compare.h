// The commands `compare` and `check`.
#pragma once

#include <string>

#include "commands/query_context.h"

namespace purlin {

inline constexpr int kRegressed = 1;
inline constexpr int kCannotJudge = 3;

absl::StatusOr<Report> CompareSources(const Query& query, const QueryContext& context);
absl::StatusOr<Report> CheckSource(const Query& query, const QueryContext& context);

// The report of a check that cannot judge. `reason` is a sentence without its full stop.
Report CannotJudge(const std::string& reason);

}  // namespace purlin
