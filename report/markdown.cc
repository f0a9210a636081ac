#include "report/markdown.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/fit_names.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "report/shown_table.h"
#include "report/views.h"

namespace purlin {
namespace {

constexpr size_t kNameWidth = 80;

bool IsWordCharacter(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

std::string EscapeLine(std::string_view line) {
  const std::string text = Printable(Trim(line));
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool within_word = i > 0 && i + 1 < text.size() && IsWordCharacter(text[i - 1]) &&
                             IsWordCharacter(text[i + 1]);
    const bool opens_block = i == 0 && (c == '-' || c == '+' || c == '=');
    if (Contains("\\`*[]<>|~&#$", {&c, 1}) || (c == '_' && !within_word) || opens_block)
      out += '\\';
    out += c;
    if (c == '@') out += "&#8203;";  // a space of no width, so that nobody is mentioned
  }
  return out;
}

std::string Escape(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : Split(Trim(text), '\n')) lines.push_back(EscapeLine(line));
  return Join(lines, "<br>");
}

// Enough backticks that `text` cannot close them.
std::string FenceFor(std::string_view text, size_t fewest) {
  std::string fence(fewest, '`');
  while (Contains(text, fence)) fence += '`';
  return fence;
}

std::string CodeSpan(std::string_view name, bool in_table) {
  if (name.empty()) return "";
  // In a table, a backslash before a bar would undo the bar's escape.
  if (in_table && Contains(name, "|")) return EscapeLine(name);
  const std::string fence = FenceFor(name, 1);
  const char* blank = fence.size() > 1 ? " " : "";
  return StrCat(fence, blank, name, blank, fence);
}

struct ColumnFacts {
  bool has_numbers = false;
  StringMap<std::string> names;  // each name, and its shortened form
};

absl::StatusOr<std::vector<ColumnFacts>> Survey(const Table& table, const TextOptions& options) {
  std::vector<ColumnFacts> facts(table.columns.size());
  std::vector<std::set<std::string>> names(facts.size());
  RETURN_IF_ERROR(table.ForEachRow([&](const Row& row) {
    for (size_t i = 0; i < std::min(row.size(), facts.size()); ++i) {
      facts[i].has_numbers |= !std::isnan(row[i].number());
      if (table.columns[i].style == Style::kName) names[i].insert(row[i].text());
    }
    return true;
  }));
  for (size_t i = 0; i < facts.size(); ++i) {
    const std::vector<std::string> full(names[i].begin(), names[i].end());
    const std::vector<std::string> fitted = FitNames(full, kNameWidth, options.shorten_name);
    for (size_t n = 0; n < full.size(); ++n) facts[i].names[full[n]] = fitted[n];
  }
  return facts;
}

std::string CellText(const Cell& cell, Style style, const ColumnFacts& facts,
                     const TextOptions& options, bool in_table) {
  if (!cell.is_text()) return FormatCell(cell, style, options);
  const auto name = facts.names.find(cell.text());
  return name == facts.names.end() ? Escape(cell.text()) : CodeSpan(name->second, in_table);
}

absl::Status AppendGrid(const Table& table, const TextOptions& options, Output& output) {
  ASSIGN_OR_RETURN(const std::vector<ColumnFacts> facts, Survey(table, options));
  std::string& out = output.text();
  std::string rule;
  for (size_t i = 0; i < facts.size(); ++i) {
    if (table.columns[i].hidden) continue;
    StrAppend(&out, "| ", Escape(HeadOf(table.columns[i])), " ");
    rule += facts[i].has_numbers ? "| ---: " : "| --- ";
  }
  StrAppend(&out, "|\n", rule, "|\n");
  RETURN_IF_ERROR(table.ForEachRow([&](const Row& row) {
    for (size_t i = 0; i < std::min(row.size(), facts.size()); ++i) {
      if (table.columns[i].hidden) continue;
      StrAppend(&out, "| ", CellText(row[i], table.columns[i].style, facts[i], options, true), " ");
    }
    out += "|\n";
    return output.Pause();
  }));
  out += '\n';
  return absl::OkStatus();
}

absl::Status AppendProse(const Table& table, const TextOptions& options, std::string& out) {
  ASSIGN_OR_RETURN(const std::vector<ColumnFacts> facts, Survey(table, options));
  const Cell* heading = nullptr;
  for (const Row& row : table.rows) {
    if (!row[0].text().empty() && (heading == nullptr || *heading != row[0])) {
      StrAppend(&out, "**", CellText(row[0], Style::kPlain, facts[0], options, false), "**<br>\n");
    }
    heading = row.data();
    StrAppend(&out, CellText(row[1], table.columns[1].style, facts[1], options, false), "\n\n");
  }
  return absl::OkStatus();
}

absl::Status AppendBody(const Table& table, const TextOptions& options, Output& output) {
  if (!table.stream && table.rows.empty()) {
    if (table.note.empty()) output.text() += "None.\n\n";
    return absl::OkStatus();
  }
  const View view = FindView(table.view);
  if (view == DrawProse && table.columns.size() >= 2) {
    return AppendProse(table, options, output.text());
  }
  if (view == DrawLabelled && table.columns.size() >= 2) {
    for (const Row& row : table.rows) {
      StrAppend(&output.text(), "- **", Escape(row[0].text()), "**: ", Escape(row[1].text()), "\n");
    }
    output.text() += '\n';
    return absl::OkStatus();
  }
  if (std::string drawing; view != nullptr && view(table, options, drawing)) {
    const std::string fence = FenceFor(drawing, 3);
    StrAppend(&output.text(), fence, "text\n", drawing, fence, "\n\n");
    return absl::OkStatus();
  }
  return AppendGrid(table, options, output);
}

}  // namespace

absl::Status RenderMarkdown(const Report& report, TextOptions options, const Output::Sink& sink) {
  options = {.decimals = options.decimals, .shorten_name = options.shorten_name};
  Output output(sink);
  std::string& out = output.text();
  for (const Table& whole : report.tables) {
    if (whole.hidden) continue;
    ASSIGN_OR_RETURN(const Table table, ShownPartOf(whole));
    StrAppend(&out, "### ", Escape(HeadingOf(table)), "\n\n");
    RETURN_IF_ERROR(AppendBody(table, options, output));
    if (!table.note.empty()) StrAppend(&out, Escape(table.note), "\n\n");
  }
  if (!report.warnings.empty()) out += "### Warnings\n\n";
  for (const std::string& warning : report.warnings) StrAppend(&out, "- ", Escape(warning), "\n");
  return output.Flush();
}

}  // namespace purlin
