#include "report/grid.h"

#include <algorithm>
#include <vector>

#include "base/fit_names.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace purlin {
namespace {

constexpr size_t kGap = 2;  // before every column
constexpr size_t kWidestText = 100;
constexpr size_t kNarrowestName = 30;
constexpr size_t kNarrowestText = 24;

struct GridColumn {
  size_t index = 0;
  Style style = Style::kPlain;
  std::string head;
  bool has_numbers = false;
  size_t cell_width = 1;
  size_t width = 0;
  StringMap<std::string> names;  // each name, and how it is shown

  // Text may give way, and numbers may not.
  size_t NarrowestCells() const {
    if (has_numbers) return std::min(cell_width, 2 * kNarrowestText);
    return std::min(cell_width, style == Style::kName ? kNarrowestName : kNarrowestText);
  }

  size_t FoldedHeadWidth() const {
    size_t folded = std::min<size_t>(DisplayWidth(head), 8);
    for (size_t start = 0; start < head.size();) {
      const size_t end = std::min(head.find_first_of(" _(", start + 1), head.size());
      const bool keeps_mark = end < head.size() && head[end] == '_';
      folded = std::max(folded, DisplayWidth(head.substr(start, end - start)) + keeps_mark);
      start = end + (end < head.size() && head[end] != '(');
    }
    while (Wrap(head, folded).size() > 2) ++folded;
    return folded;
  }
};

using Panel = std::vector<GridColumn*>;

const Cell& CellAt(const Row& row, size_t index) {
  static const Cell null;
  return index < row.size() ? row[index] : null;
}

absl::StatusOr<std::vector<GridColumn>> Measure(const Table& table, const TextOptions& options) {
  std::vector<GridColumn> columns;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const Column& column = table.columns[i];
    if (!column.hidden) columns.push_back({i, column.style, HeadOf(column)});
  }
  RETURN_IF_ERROR(table.ForEachRow([&](const Row& row) {
    for (GridColumn& column : columns) {
      const Cell& cell = CellAt(row, column.index);
      const bool is_name = column.style == Style::kName && cell.is_text();
      if (is_name && !column.names.try_emplace(cell.text()).second) continue;
      column.has_numbers |= !std::isnan(cell.number());
      const size_t width = DisplayWidth(FormatCell(cell, column.style, options));
      column.cell_width = std::max(column.cell_width, std::min(width, kWidestText));
    }
    return true;
  }));
  for (GridColumn& column : columns) {
    column.width = std::max(column.cell_width, DisplayWidth(column.head));
  }
  return columns;
}

size_t WidthOf(const Panel& panel) {
  size_t width = 0;
  for (const GridColumn* column : panel) width += kGap + column->width;
  return width;
}

// Takes a column of the window at a time from the widest that is above its floor.
template <typename Floor>
void Narrow(const Panel& panel, size_t window, Floor floor_of) {
  std::vector<size_t> floors;
  floors.reserve(panel.size());
  for (const GridColumn* column : panel) floors.push_back(floor_of(*column));
  for (size_t total = WidthOf(panel); total > window; --total) {
    GridColumn* widest = nullptr;
    for (size_t i = 0; i < panel.size(); ++i) {
      if (panel[i]->width <= floors[i]) continue;
      if (widest == nullptr || panel[i]->width > widest->width) widest = panel[i];
    }
    if (widest == nullptr) return;
    --widest->width;
  }
}

// The leading columns that say which row it is, and so are repeated in every panel.
size_t CountKeys(const Panel& all) {
  if (all.size() < 3) return 1;
  const bool second_names = all[1]->style == Style::kName ||
                            (!all[1]->has_numbers && all[0]->cell_width < kNarrowestText / 2);
  return second_names ? 2 : 1;
}

std::vector<Panel> LayOut(std::vector<GridColumn>& columns, size_t window) {
  Panel all;
  for (GridColumn& column : columns) all.push_back(&column);
  if (window == 0) return {all};
  Narrow(all, window, [](const GridColumn& column) {
    return std::max(std::min(column.cell_width, 2 * kNarrowestName), DisplayWidth(column.head));
  });
  Narrow(all, window, [](const GridColumn& column) {
    return std::max(column.NarrowestCells(), column.FoldedHeadWidth());
  });
  if (WidthOf(all) <= window) return {all};

  const Panel keys(all.begin(), all.begin() + CountKeys(all));
  const auto least = [](const GridColumn& column) {
    return column.has_numbers ? column.cell_width : 8;
  };
  Narrow(keys, window / 2, least);
  std::vector<Panel> panels = {keys};
  for (GridColumn* column : std::span(all).subspan(keys.size())) {
    const bool full = WidthOf(panels.back()) + kGap + column->width > window;
    if (full && panels.back().size() > keys.size()) panels.push_back(keys);
    panels.back().push_back(column);
    Narrow({column}, window - std::min(window, WidthOf(keys)), least);
  }
  // Wrapped text takes back the room that its panel has left.
  for (const Panel& panel : panels) {
    for (GridColumn* column : std::span(panel).subspan(keys.size())) {
      const size_t spare = window - std::min(window, WidthOf(panel));
      column->width = std::clamp(column->cell_width, column->width, column->width + spare);
    }
  }
  return panels;
}

void ShortenNames(GridColumn& column, const TextOptions& options) {
  std::vector<std::string> names;
  names.reserve(column.names.size());
  for (const auto& [name, shown] : column.names) names.push_back(name);
  if (names.empty()) return;
  std::ranges::sort(names);
  std::vector<std::string> fitted = FitNames(names, column.width, options.shorten_name);
  size_t used = DisplayWidth(column.head);
  for (size_t i = 0; i < names.size(); ++i) {
    used = std::max(used, DisplayWidth(fitted[i]));
    column.names[names[i]] = std::move(fitted[i]);
  }
  column.width = std::min(column.width, used);
}

struct Piece {
  std::vector<std::string> lines;
  Ink ink = Ink::kNone;
};

Piece PieceOf(const GridColumn& column, const Cell& cell, const TextOptions& options) {
  if (!cell.is_text()) {
    return {{FormatCell(cell, column.style, options)}, InkOf(cell, column.style)};
  }
  if (const auto name = column.names.find(cell.text()); name != column.names.end()) {
    return {{name->second}};
  }
  // A row of a tree keeps its indentation on every line.
  const size_t indent = std::min(cell.text().find_first_not_of(' '), column.width / 2);
  if (indent >= cell.text().size()) return {{""}};
  Piece piece = {Wrap(std::string_view(cell.text()).substr(indent), column.width - indent)};
  for (std::string& line : piece.lines) line.insert(0, indent, ' ');
  return piece;
}

// Heads sit on the rule below them, and cells hang from the top of their row.
void AppendLines(const Panel& panel, const std::vector<Piece>& pieces, bool is_head,
                 const TextOptions& options, std::string& out) {
  size_t height = 0;
  for (const Piece& piece : pieces) height = std::max(height, piece.lines.size());
  for (size_t line = 0; line < height; ++line) {
    size_t blanks = 0;
    for (size_t i = 0; i < panel.size(); ++i) {
      const std::vector<std::string>& lines = pieces[i].lines;
      const size_t first = is_head ? height - lines.size() : 0;
      blanks += kGap;
      if (line < first || line - first >= lines.size() || lines[line - first].empty()) {
        blanks += panel[i]->width;
        continue;
      }
      const std::string& text = lines[line - first];
      const size_t spare = panel[i]->width - std::min(panel[i]->width, DisplayWidth(text));
      out.append(blanks + (panel[i]->has_numbers ? spare : 0), ' ');
      out += Paint(text, pieces[i].ink, options);
      blanks = panel[i]->has_numbers ? 0 : spare;
    }
    out += '\n';
  }
}

absl::Status DrawPanel(const Table& table, const Panel& panel, const TextOptions& options,
                       Output& output) {
  std::vector<Piece> pieces;
  std::vector<Piece> rules;
  for (const GridColumn* column : panel) {
    pieces.push_back({Wrap(column->head, column->width), Ink::kCyan});
    rules.push_back({{""}, Ink::kDim});
    for (size_t i = 0; i < column->width; ++i) rules.back().lines[0] += "─";
  }
  AppendLines(panel, pieces, /*is_head=*/true, options, output.text());
  AppendLines(panel, rules, /*is_head=*/true, options, output.text());
  return table.ForEachRow([&](const Row& row) {
    for (size_t i = 0; i < panel.size(); ++i) {
      pieces[i] = PieceOf(*panel[i], CellAt(row, panel[i]->index), options);
    }
    AppendLines(panel, pieces, /*is_head=*/false, options, output.text());
    return output.Pause();
  });
}

}  // namespace

absl::Status DrawGrid(const Table& table, const TextOptions& options, Output& output) {
  ASSIGN_OR_RETURN(std::vector<GridColumn> columns, Measure(table, options));
  if (columns.empty()) return absl::OkStatus();
  const std::vector<Panel> panels = LayOut(columns, options.width);
  for (GridColumn& column : columns) ShortenNames(column, options);
  for (const Panel& panel : panels) {
    if (&panel != &panels.front()) output.text() += '\n';
    RETURN_IF_ERROR(DrawPanel(table, panel, options, output));
  }
  return absl::OkStatus();
}

}  // namespace purlin
