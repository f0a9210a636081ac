#include <algorithm>

#include "base/fit_names.h"
#include "base/strings.h"
#include "report/views.h"

namespace purlin {
namespace {

// A line that starts with a dash hangs from it.
std::vector<std::string> LinesOf(std::string_view text, size_t width) {
  std::vector<std::string> lines;
  for (const std::string_view paragraph : Split(text, '\n')) {
    const size_t hang = paragraph.starts_with("- ") ? 2 : 0;
    std::string lead(paragraph.substr(0, hang));
    for (const std::string& line : Wrap(paragraph.substr(hang), width - hang)) {
      lines.push_back(std::exchange(lead, std::string(hang, ' ')) + line);
    }
  }
  return lines;
}

}  // namespace

bool DrawCards(const Table& table, const TextOptions& options, std::string& out) {
  constexpr size_t kIndent = 4;
  constexpr size_t kNarrowestText = 16;
  if (table.columns.empty()) return false;
  std::vector<std::string> labels;
  size_t label_width = 0;
  for (const Column& column : table.columns) {
    std::string& label = labels.emplace_back(HeadOf(column));
    std::ranges::replace(label, '_', ' ');
    if (labels.size() > 1 && !column.hidden) label_width = std::max(label_width, label.size() + 2);
  }
  const size_t width = std::max(options.ParagraphWidth(), kIndent + label_width + kNarrowestText);
  std::vector<std::string> headings;
  headings.reserve(table.rows.size());
  for (const Row& row : table.rows) headings.push_back(row[0].text());
  headings = FitNames(headings, width - 2, options.shorten_name);

  for (size_t r = 0; r < table.rows.size(); ++r) {
    StrAppend(&out, r > 0 ? "\n" : "", "  ", Paint(headings[r], Ink::kCyan, options), "\n");
    for (size_t c = 1; c < table.columns.size(); ++c) {
      const Cell& cell = table.rows[r][c];
      if (table.columns[c].hidden || cell.is_null()) continue;
      const std::string text =
          cell.is_text() ? cell.text() : FormatCell(cell, table.columns[c].style, options);
      std::string label = Paint(AlignLeft(labels[c], label_width), Ink::kBold, options);
      for (const std::string& line : LinesOf(text, width - kIndent - label_width)) {
        StrAppend(&out, std::string(kIndent, ' '), label, line, "\n");
        label.assign(label_width, ' ');
      }
    }
  }
  return true;
}

}  // namespace purlin
