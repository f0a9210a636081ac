#include "commands/run_query.h"

#include "commands/budgeted_worker.h"
#include "commands/registry.h"

namespace purlin {

absl::StatusOr<Report> RunQuery(Query query, const QueryContext& context) {
  const Command* command = FindReportCommand(query.command);
  if (command == nullptr) return NotFound("there is no command '%s'", query.command);
  RETURN_IF_ERROR(ValidateQuery(command->spec, query));
  if (query.sources.size() == 1) query = query.ForSource(0);
  if (command->answer == nullptr) return context.worker.Analyze(query);
  if (context.fleet == nullptr) return command->answer(query, context);
  BudgetedWorker worker(context.worker);
  return command->answer(query, {worker, context.jobs, context.fleet, context.site_jobs});
}

}  // namespace purlin
