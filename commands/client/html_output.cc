#include "commands/client/html_output.h"

#include "commands/client/print_report.h"
#include "commands/client/whole_path.h"
#include "gateway/web/page.h"

namespace purlin {
namespace {

// Of a table with a row per launch. A browser slows down well before memory runs out.
constexpr int64_t kMostRows = 20'000;
constexpr int64_t kMostPoints = 250'000;

Table FirstRows(const Table& table) {
  Table cut = table;
  if (!table.stream) return cut;
  cut.stream = [&table](const RowSink& sink) {
    int64_t left = table.id == "dispatch_points" ? kMostPoints : kMostRows;
    return table.stream([&](const Row& row) { return sink(row) && --left > 0; });
  };
  return cut;
}

}  // namespace

void PrepareForPage(Query& query) {
  if (query.command == "analyze") query.flags.Add("histogram").Add("definitions");
  if (query.command == "roofline") query.flags.Add("per-dispatch");
}

std::string ShownName(const Source& source) {
  return source.is_stored() ? source.ToString() : WholePath(source.name).filename().string();
}

absl::Status WriteHtmlFile(const Report& report, const Invocation& invocation,
                           const std::string& path) {
  Report shown = {.warnings = report.warnings};
  for (const Table& table : report.tables) {
    // These are for other files.
    if (table.id != "roofline_dispatches" && table.id != "counters")
      shown.tables.push_back(FirstRows(table));
  }
  std::vector<std::string> sources;
  sources.reserve(invocation.query.sources.size());
  for (const Source& source : invocation.query.sources) sources.push_back(ShownName(source));
  RETURN_IF_ERROR(WriteOutputFile(path, invocation.inputs, [&](const Output::Sink& sink) {
    return RenderHtml(shown, invocation.query.command, sources, sink);
  }));
  NoteWritten(path, invocation);
  return absl::OkStatus();
}

}  // namespace purlin
