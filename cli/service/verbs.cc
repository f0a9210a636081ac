#include "cli/service/verbs.h"

#include <utility>

#include "commands/client/console.h"
#include "commands/client/print_report.h"
#include "commands/remote_worker.h"
#include "gateway/listings.h"

namespace purlin {

absl::StatusOr<int> PrintListing(ServerApi& server, std::string command,
                                 const Invocation& invocation, const std::string& name) {
  WarnOfUnusedName(invocation.output);
  Query query = {.command = std::move(command), .flags = invocation.query.flags};
  if (!name.empty()) RETURN_IF_ERROR(ChooseByName(name, query));
  ASSIGN_OR_RETURN(const Report report, AskServer(server, query));
  RETURN_IF_ERROR(PrintReport(report, invocation));
  return kExitDone;
}

absl::StatusOr<int> NoteIfDone(const absl::Status& status, const std::string& note,
                               const Invocation& invocation) {
  RETURN_IF_ERROR(status);
  if (!invocation.output.quiet) PrintNote(note);
  return kExitDone;
}

}  // namespace purlin
