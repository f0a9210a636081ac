// A bar for each range of durations.
#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "report/canvas.h"
#include "report/views.h"

namespace purlin {

bool DrawHistogram(const Table& table, const TextOptions& options, std::string& out) {
  constexpr size_t kTextWidth = 44;
  if (options.DrawingWidth() < kTextWidth + 10) return false;
  const size_t room = std::min<size_t>(options.DrawingWidth() - kTextWidth, 50);
  double most = 1;
  for (const Row& row : table.rows) most = std::fmax(most, table.At(row, "Count").number());
  for (const Row& row : table.rows) {
    const auto shown = [&](std::string_view column) {
      return FormatCell(table.At(row, column), Style::kPlain, options);
    };
    const double count = std::fmax(table.At(row, "Count").number(), 0);
    const int length = static_cast<int>(std::ceil(count / most * static_cast<double>(room)));
    StrAppend(&out, "  from ", AlignLeft(shown("From(ns)") + " ns", 16));
    if (count > 0) {
      StrAppend(&out, AlignRight(shown("Count"), 11), AlignRight(shown("Percent") + "%", 9), " ",
                Paint(Repeated("█", length), Ink::kBlue, options));
    }
    while (out.ends_with(' ')) out.pop_back();
    out += '\n';
  }
  return true;
}

}  // namespace purlin
