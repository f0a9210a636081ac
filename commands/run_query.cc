#include "commands/run_query.h"

#include "base/cancellation.h"
#include "commands/registry.h"

namespace purlin {

absl::StatusOr<Report> RunQuery(Query query, const QueryContext& context) {
  const Command* command = FindReportCommand(query.command);
  if (command == nullptr) return NotFound("there is no command '%s'", query.command);
  RETURN_IF_ERROR(ValidateQuery(command->spec, query));
  if (query.sources.size() == 1) query = query.ForSource(0);
  absl::StatusOr<Report> report =
      command->answer == nullptr ? context.worker.Analyze(query) : command->answer(query, context);
  // A command may have gone on without the part that it was stopped in.
  RETURN_IF_ERROR(CheckCancelled());
  return report;
}

}  // namespace purlin
