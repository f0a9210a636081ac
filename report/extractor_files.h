// The CSV files of Roofline Extractor, rendered from a report of `roofline`.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "report/report.h"

namespace purlin {

inline constexpr const char* kKernelRooflinesTable = "roofline";
inline constexpr const char* kDispatchRooflinesTable = "roofline_dispatches";
inline constexpr const char* kDispatchPointsTable = "dispatch_points";
inline constexpr const char* kMergedCountersTable = "counters";

struct ExtractorFiles {
  std::optional<std::string> counters_path;  // all passes, with a column for each counter
  std::optional<std::string> dump_stem;      // before _EXTRACTED.csv and _EXTRACTED_AGG.csv
  // A table that was asked for only to write a file is then taken out of the report.
  bool drop_points = false;
  bool drop_counters = false;
};

// Calls `write` for each of the files whose table the report has.
absl::Status RenderExtractorFiles(
    Report& report, const ExtractorFiles& files,
    const std::function<absl::Status(const Table& table, const std::string& path)>& write);

}  // namespace purlin
