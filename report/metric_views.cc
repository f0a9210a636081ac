// Small views of counter metrics: labelled sentences, and a bar for each L2 channel.
#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "base/strings.h"
#include "base/utf8.h"
#include "report/views.h"

namespace purlin {
namespace {

void AppendBars(std::span<const double> values, double highest, const Table& table, size_t first,
                std::string& out) {
  constexpr auto kBars = std::to_array<std::string_view>({"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"});
  if (std::ranges::all_of(values, [](double value) { return std::isnan(value); })) return;
  StrAppend(&out, AlignRight(Printable(table.At(table.rows[first], "Channel").text()), 7));
  for (size_t i = 0; i < values.size(); ++i) {
    if (i % 16 == 0) out += ' ';
    out += std::isnan(values[i])
               ? "·"
               : kBars[std::lround(std::clamp(values[i] / highest, 0.0, 1.0) * 7)];
  }
  out += '\n';
}

void DrawChannelColumn(const Table& table, size_t column, const TextOptions& options,
                       std::string& out) {
  std::vector<double> values;
  std::vector<size_t> measured;
  double sum = 0;
  for (const Row& row : table.rows) {
    if (!std::isnan(row[column].number())) {
      measured.push_back(values.size());
      sum += row[column].number();
    }
    values.push_back(row[column].number());
  }
  if (measured.empty()) return;
  const auto value_of = [&](size_t row) { return values[row]; };
  const size_t low = std::ranges::min(measured, {}, value_of);
  const size_t high = std::ranges::max(measured, {}, value_of);
  const auto shown = [&](double value) { return FormatCell(value, Style::kPlain, options); };
  const auto at = [&](size_t row) {
    return StrCat(shown(values[row]), " (channel ", table.At(table.rows[row], "Channel").text(),
                  ")");
  };
  const bool even = values[low] == values[high];
  const std::string summary =
      StrCat(table.columns[column].name, ": ",
             even ? shown(values[low])
                  : StrCat("from ", at(low), " to ", at(high), ", mean ",
                           shown(sum / static_cast<double>(measured.size()))),
             measured.size() < values.size()
                 ? StrCat(" in ", measured.size(), " of ", values.size(), " channels")
             : even ? " in every channel"
                    : "");
  for (const std::string& line : Wrap(summary, options.DrawingWidth() - 2))
    StrAppend(&out, "  ", line, "\n");
  if (even || values[high] <= 0) return;
  const size_t per_line = options.DrawingWidth() >= 80 ? 64 : 32;
  for (size_t first = 0; first < values.size(); first += per_line) {
    AppendBars(std::span(values).subspan(first, std::min(per_line, values.size() - first)),
               values[high], table, first, out);
  }
}

}  // namespace

bool DrawLabelled(const Table& table, const TextOptions& options, std::string& out) {
  if (table.columns.size() < 2) return false;
  size_t label_width = 0;
  for (const Row& row : table.rows)
    label_width = std::max(label_width, DisplayWidth(Printable(row[0].text())));
  const size_t width = std::min<size_t>(options.DrawingWidth(), 120);
  if (label_width + 40 > width) return DrawProse(table, options, out);
  const Cell* subject = &table.At(table.rows.front(), "Metric_ID");
  for (const Row& row : table.rows) {
    if (table.At(row, "Metric_ID") != *subject) out += '\n';
    subject = &table.At(row, "Metric_ID");
    std::string label = Printable(row[0].text());
    for (const std::string& line : Wrap(row[1].text(), width - label_width - 4)) {
      StrAppend(&out, "  ",
                Paint(AlignLeft(std::exchange(label, ""), label_width), Ink::kCyan, options), "  ",
                line, "\n");
    }
  }
  return true;
}

bool DrawChannels(const Table& table, const TextOptions& options, std::string& out) {
  if (options.DrawingWidth() < 48) return false;
  const std::optional<size_t> median = table.FindColumn("Median");
  const bool only_median = median && !table.columns[*median].hidden;
  for (size_t column = 0; column < table.columns.size(); ++column) {
    if (table.columns[column].hidden || (only_median && column != *median)) continue;
    DrawChannelColumn(table, column, options, out);
  }
  return !out.empty();
}

}  // namespace purlin
