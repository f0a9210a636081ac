// A table as CSV: every row and column, numbers at full precision, and null as an empty field.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/output.h"
#include "report/report.h"

namespace purlin {

absl::Status RenderCsv(const Table& table, const Output::Sink& sink);

// CSV holds one table: the one whose id the user has typed.
absl::StatusOr<const Table*> ChooseCsvTable(const Report& report, std::string_view id);

// Quoted where needed. Text that a spreadsheet would run as a formula gets a leading apostrophe.
void AppendCsvText(std::string_view text, std::string& out);
void AppendCsvCell(const Cell& cell, std::string& out);

// A distinct, harmless file name for each of the report's tables, made from its id.
std::vector<std::string> CsvFileNames(const Report& report);

}  // namespace purlin
