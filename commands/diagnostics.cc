#include "commands/diagnostics.h"

#include "report/row_writer.h"

namespace purlin {

void AddDiagnostics(const Diagnostics& diagnostics, Report& report) {
  for (std::string& warning : diagnostics.Warnings()) report.warnings.push_back(std::move(warning));
  if (diagnostics.skips().empty()) return;
  Table& table = report.AddTable(
      "skipped", "Records left out or mended",
      {{"File"}, {"Kind"}, {"Count"}, {"First_Line", Style::kIdentifier}, {"Detail"}});
  table.hidden = true;
  for (const auto& [key, skip] : diagnostics.skips()) {
    table.rows.push_back({skip.file(), skip.kind(), skip.count(),
                          skip.first_line() > 0 ? Cell(skip.first_line()) : Cell(),
                          TextOrNull(skip.detail())});
  }
}

}  // namespace purlin
