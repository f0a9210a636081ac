#include "report/terminal.h"

#include "base/strings.h"
#include "report/grid.h"
#include "report/shown_table.h"
#include "report/views.h"

namespace purlin {
namespace {

absl::Status DrawBody(const Table& table, const TextOptions& options, Output& output) {
  if (!table.stream && table.rows.empty()) {
    if (table.note.empty())
      StrAppend(&output.text(), "  ", Paint("None.", Ink::kDim, options), "\n");
    return absl::OkStatus();
  }
  std::string drawing;
  if (const View view = FindView(table.view); view != nullptr && view(table, options, drawing)) {
    output.text() += drawing;
    return absl::OkStatus();
  }
  return DrawGrid(table, options, output);
}

}  // namespace

absl::Status RenderText(const Report& report, const TextOptions& options,
                        const Output::Sink& sink) {
  Output output(sink);
  const char* separator = "";
  for (const Table& whole : report.tables) {
    if (whole.hidden) continue;
    ASSIGN_OR_RETURN(const Table table, ShownPartOf(whole));
    output.text() += std::exchange(separator, "\n");
    for (const std::string& line : Wrap(HeadingOf(table), options.DrawingWidth())) {
      StrAppend(&output.text(), Paint(line, Ink::kBold, options), "\n");
    }
    RETURN_IF_ERROR(DrawBody(table, options, output));
    if (table.note.empty()) continue;
    const size_t width = std::max<size_t>(options.ParagraphWidth(), 12) - 2;
    for (const std::string& line : Wrap(Trim(table.note), width)) {
      StrAppend(&output.text(), "  ", Paint(line, Ink::kDim, options), "\n");
    }
  }
  return output.Flush();
}

}  // namespace purlin
