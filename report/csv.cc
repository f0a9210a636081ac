#include "report/csv.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/numbers.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace purlin {
namespace {

bool LooksLikeFormula(std::string_view text) {
  if (text.starts_with('\t') || text.starts_with('\r')) return true;
  text = Trim(text);
  return text.size() > 1 && Contains("=+-@", text.substr(0, 1)) && !ParseDouble(text);
}

}  // namespace

void AppendCsvText(std::string_view text, std::string& out) {
  std::string mended;
  if (!IsValidUtf8(text)) text = mended = ToValidUtf8(text);
  // Some spreadsheets also split at semicolons and tabs.
  const bool quoted = text.find_first_of(",;\t\"\r\n") != std::string_view::npos;
  if (quoted) out += '"';
  if (LooksLikeFormula(text)) out += '\'';
  for (size_t quote = 0; (quote = text.find('"')) != std::string_view::npos;) {
    StrAppend(&out, text.substr(0, quote), "\"\"");
    text.remove_prefix(quote + 1);
  }
  out += text;
  if (quoted) out += '"';
}

void AppendCsvCell(const Cell& cell, std::string& out) {
  const Cell::Value& value = cell.value();
  if (const auto* text = std::get_if<std::string>(&value)) {
    AppendCsvText(*text, out);
  } else if (const auto* real = std::get_if<double>(&value)) {
    AppendDouble(*real, out);
  } else if (const auto* integer = std::get_if<int64_t>(&value)) {
    StrAppend(&out, *integer);
  } else if (const auto* truth = std::get_if<bool>(&value)) {
    out += *truth ? "True" : "False";
  }
}

absl::Status RenderCsv(const Table& table, const Output::Sink& sink) {
  Output output(sink);
  std::string& out = output.text();
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (i > 0) out += ',';
    AppendCsvText(table.columns[i].name, out);
  }
  out += '\n';
  RETURN_IF_ERROR(table.ForEachRow([&](const Row& row) {
    for (size_t i = 0; i < table.columns.size(); ++i) {
      if (i > 0) out += ',';
      if (i < row.size()) AppendCsvCell(row[i], out);
    }
    out += '\n';
    return output.Pause();
  }));
  return output.Flush();
}

absl::StatusOr<const Table*> ChooseCsvTable(const Report& report, std::string_view id) {
  if (const Table* table = report.FindTable(id)) return table;
  return InvalidArgument("csv needs table=ID, for one of the report's tables");
}

std::vector<std::string> CsvFileNames(const Report& report) {
  std::vector<std::string> names;
  std::set<std::string> taken;  // in lower case, for file systems that ignore it
  for (const Table& table : report.tables) {
    std::string stem = table.id.substr(0, 200);
    std::ranges::replace_if(
        stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
    if (stem.empty() || stem[0] == '.' || stem[0] == '-') stem = StrCat("_", stem);
    std::string name = stem + ".csv";
    for (int n = 2; !taken.insert(Lower(name)).second; ++n) name = StrCat(stem, "_", n, ".csv");
    names.push_back(std::move(name));
  }
  return names;
}

}  // namespace purlin
