#include "report/extractor_files.h"

#include <cstdint>
#include <vector>

namespace purlin {
namespace {

// Roofline Extractor's columns, and of ours those that a row cannot be understood without.
Table KernelDump(const Table& roofline) {
  const size_t last = roofline.FindColumn("PercentAchieved_LINEAR").value_or(0);
  Table dump = {.rows = std::vector<Row>(roofline.rows.size())};
  for (size_t c = 0; c < roofline.columns.size(); ++c) {
    const Column& column = roofline.columns[c];
    const bool needed = !column.hidden && (column.name == "GPU" || column.name == "Estimated");
    if (c > last && !needed) continue;
    dump.columns.push_back(column);
    for (size_t r = 0; r < dump.rows.size(); ++r) dump.rows[r].push_back(roofline.rows[r][c]);
  }
  return dump;
}

// With an unnamed first column that numbers the rows.
Table DispatchDump(const Table& dispatches) {
  Table dump = {.columns = dispatches.columns};
  dump.columns.insert(dump.columns.begin(), Column());
  dump.stream = [&dispatches](const RowSink& sink) {
    int64_t number = 0;
    Row numbered;
    return dispatches.ForEachRow([&](const Row& row) {
      numbered.assign(1, number++);
      numbered.insert(numbered.end(), row.begin(), row.end());
      return sink(numbered);
    });
  };
  return dump;
}

}  // namespace

absl::Status RenderExtractorFiles(
    Report& report, const ExtractorFiles& files,
    const std::function<absl::Status(const Table& table, const std::string& path)>& write) {
  const Table* counters = report.FindTable(kMergedCountersTable);
  if (files.counters_path && counters != nullptr) {
    RETURN_IF_ERROR(write(*counters, *files.counters_path));
  }
  const Table* kernels = report.FindTable(kKernelRooflinesTable);
  const Table* dispatches = report.FindTable(kDispatchRooflinesTable);
  if (files.dump_stem && kernels != nullptr && dispatches != nullptr) {
    RETURN_IF_ERROR(write(DispatchDump(*dispatches), *files.dump_stem + "_EXTRACTED.csv"));
    RETURN_IF_ERROR(write(KernelDump(*kernels), *files.dump_stem + "_EXTRACTED_AGG.csv"));
  }
  std::erase_if(report.tables, [&](const Table& table) {
    return (files.drop_points && table.id == kDispatchPointsTable) ||
           (files.drop_counters && table.id == kMergedCountersTable);
  });
  return absl::OkStatus();
}

}  // namespace purlin
