#include "report/views.h"

#include <map>

#include "base/fit_names.h"
#include "base/strings.h"

namespace purlin {

View FindView(std::string_view name) {
  static const std::map<std::string_view, View> views = {
      {"cards", DrawCards},
      {"channels", DrawChannels},
      {"counter_roofline", DrawCounterRoofline},
      {"histogram", DrawHistogram},
      {"labelled", DrawLabelled},
      {"memory_chart", DrawMemoryChart},
      {"prose", DrawProse},
  };
  const auto found = views.find(name);
  return found == views.end() ? nullptr : found->second;
}

bool DrawProse(const Table& table, const TextOptions& options, std::string& out) {
  if (table.columns.size() < 2) return false;
  const size_t width = std::max<size_t>(options.ParagraphWidth(), 12);
  std::vector<std::string> headings;
  headings.reserve(table.rows.size());
  for (const Row& row : table.rows) headings.push_back(row[0].text());
  if (table.columns[0].style == Style::kName)
    headings = FitNames(headings, width - 2, options.shorten_name);

  for (size_t i = 0; i < table.rows.size(); ++i) {
    // Rows that share a heading are paragraphs below it.
    const bool headed = !headings[i].empty();
    if (headed && (i == 0 || headings[i] != headings[i - 1])) {
      if (i > 0) out += '\n';
      for (const std::string& line : Wrap(headings[i], width - 2)) {
        StrAppend(&out, "  ", Paint(line, Ink::kCyan, options), "\n");
      }
    }
    const std::string_view indent = headed ? "    " : "  ";
    const Cell& text = table.rows[i][1];
    for (const std::string& line :
         Wrap(text.is_text() ? text.text() : FormatCell(text, table.columns[1].style, options),
              width - indent.size())) {
      StrAppend(&out, line.empty() ? "" : indent, line, "\n");
    }
  }
  return true;
}

}  // namespace purlin
