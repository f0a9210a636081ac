#include "commands/client/html_output.h"

#include "commands/client/page_selection.h"
#include "commands/client/print_report.h"

namespace purlin {

absl::Status WriteHtmlFile(const Report& report, const Invocation& invocation,
                           const std::string& path) {
  const std::vector<std::string> sources = ShownNames(invocation.query.sources);
  Report stated = report;
  AddSelectionTable(invocation.query, stated);
  RETURN_IF_ERROR(WriteOutputFile(path, invocation.inputs, [&](const Output::Sink& sink) {
    return invocation.render_page(stated, invocation.query.command, sources, sink);
  }));
  NoteWritten(path, invocation);
  return absl::OkStatus();
}

}  // namespace purlin
