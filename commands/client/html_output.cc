#include "commands/client/html_output.h"

#include "commands/client/print_report.h"
#include "commands/client/whole_path.h"

namespace purlin {

std::string ShownName(const Source& source) {
  return source.is_stored() ? source.ToString() : WholePath(source.name).filename().string();
}

absl::Status WriteHtmlFile(const Report& report, const Invocation& invocation,
                           const std::string& path) {
  std::vector<std::string> sources;
  sources.reserve(invocation.query.sources.size());
  for (const Source& source : invocation.query.sources) sources.push_back(ShownName(source));
  RETURN_IF_ERROR(WriteOutputFile(path, invocation.inputs, [&](const Output::Sink& sink) {
    return invocation.render_page(report, invocation.query.command, sources, sink);
  }));
  NoteWritten(path, invocation);
  return absl::OkStatus();
}

}  // namespace purlin
