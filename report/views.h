// Drawings that stand in for a table's grid in the terminal, in text files and in Markdown.
//
// To add one, write a View in a file of its own, declare it here, and name it in views.cc. A table
// asks for it with `table.view = "NAME"`. The renderer prints the heading and the note.
#pragma once

#include <string>
#include <string_view>

#include "report/report.h"
#include "report/text.h"

namespace purlin {

// Appends whole lines of at most options.DrawingWidth() columns. Users' text must pass through
// FormatCell, Wrap or Printable. `table.rows` holds the rows to show, and is never empty. Returning
// false, as in a window too narrow for the drawing, discards `out` and gives the grid instead.
using View = bool (*)(const Table& table, const TextOptions& options, std::string& out);

// Null if there is none of that name.
View FindView(std::string_view name);

// "cards": each row is a name, and below it the other columns as labelled paragraphs.
bool DrawCards(const Table& table, const TextOptions& options, std::string& out);

// "prose": each row is a paragraph. The first column is its heading, and the second its text.
bool DrawProse(const Table& table, const TextOptions& options, std::string& out);
// "labelled": the same in fewer lines, with short headings in the margin.
bool DrawLabelled(const Table& table, const TextOptions& options, std::string& out);

// The drawings of `analyze`: "memory_chart", "counter_roofline", "channels" and "histogram".
bool DrawMemoryChart(const Table& table, const TextOptions& options, std::string& out);
bool DrawCounterRoofline(const Table& table, const TextOptions& options, std::string& out);
bool DrawHistogram(const Table& table, const TextOptions& options, std::string& out);
bool DrawChannels(const Table& table, const TextOptions& options, std::string& out);

}  // namespace purlin
