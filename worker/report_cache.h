// Reports as they are kept among the results.
//
// A table with a row per launch has no bound, so only its start is kept. That is all that people
// are shown; whoever reads on, or reads an attachment, has the report made again.
#pragma once

#include <functional>
#include <string>

#include "report/report.h"

namespace purlin {

// ResourceExhausted if the report is too large to be worth keeping.
absl::StatusOr<std::string> EncodeReport(const Report& report);

// Only what DecodeReport needs of a report that was made again.
Report StreamsOf(Report report);

// `remake` is called until it succeeds once, and lives as long as the report's streams.
absl::StatusOr<Report> DecodeReport(const std::string& bytes,
                                    std::function<absl::StatusOr<Report>()> remake);

}  // namespace purlin
