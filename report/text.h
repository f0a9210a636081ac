// Text for people: cells as they are shown, colours, padding and wrapping.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "base/fit_names.h"
#include "report/report.h"

namespace purlin {

struct TextOptions {
  size_t width = 0;  // of the window; 0 if there is none
  bool colour = false;
  int decimals = 2;
  ShortenName shorten_name = nullptr;  // for a name that does not fit its column

  // The room for a drawing or a paragraph, whether or not there is a window.
  size_t DrawingWidth() const { return width > 0 ? width : 120; }
  size_t ParagraphWidth() const { return std::min<size_t>(DrawingWidth(), 100); }
};

enum class Ink { kNone, kBold, kDim, kRed, kGreen, kYellow, kBlue, kMagenta, kCyan };

// `text` in that ink if colour is on. Pad before painting: the codes take no room.
std::string Paint(std::string_view text, Ink ink, const TextOptions& options);

// Printable text. Null is a dash, and a number that would round to 0 keeps two digits.
std::string FormatCell(const Cell& cell, Style style, const TextOptions& options);
Ink InkOf(const Cell& cell, Style style);

// The column's name, less a unit that its cells carry.
std::string HeadOf(const Column& column);
// "0.1 Top Kernels": the id is shown where it is a number.
std::string HeadingOf(const Table& table);

// These take printable text, and never cut it.
std::string AlignLeft(std::string_view text, size_t width);
std::string AlignRight(std::string_view text, size_t width);

// Printable lines of at most `width` columns, broken at line ends, and at blanks where possible.
std::vector<std::string> Wrap(std::string_view text, size_t width);

}  // namespace purlin
