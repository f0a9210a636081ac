#include "commands/run_query.h"

#include <map>

#include "analysis/compare/compare.h"
#include "analysis/fleet/fleet.h"
#include "analysis/ranks/ranks.h"
#include "commands/analyze/analyze_sources.h"
#include "commands/budgeted_worker.h"
#include "commands/command.h"

namespace purlin {
namespace {

using Handler = absl::StatusOr<Report> (*)(const Query& query, const GatewayContext& context);

Handler FindHandler(std::string_view command) {
  static const std::map<std::string_view, Handler> handlers = {
      {"analyze", AnalyzeSources},        {"check", CheckSource},
      {"compare", CompareSources},        {"ranks", ReportRanks},
      {"regressions", ReportRegressions}, {"top", ReportTop},
  };
  const auto found = handlers.find(command);
  return found == handlers.end() ? nullptr : found->second;
}

}  // namespace

absl::StatusOr<Report> RunQuery(Query query, const GatewayContext& context) {
  const CommandSpec* spec = FindReportCommand(query.command);
  if (spec == nullptr) return NotFound("there is no command '%s'", query.command);
  RETURN_IF_ERROR(ValidateQuery(*spec, query));
  if (query.sources.size() == 1) query = query.ForSource(0);
  const Handler handler = FindHandler(query.command);
  if (handler == nullptr) return context.worker.Analyze(query);
  if (context.fleet == nullptr) return handler(query, context);
  BudgetedWorker worker(context.worker);
  return handler(query, {worker, context.jobs, context.fleet, context.site_jobs});
}

}  // namespace purlin
