// The command `sql`: one read-only statement on a source, or on a server's jobs.
#include "commands/sql/sql_command.h"

#include <algorithm>
#include <set>

#include "analysis/sql/source_tables.h"
#include "analysis/sql/statement.h"
#include "analysis/sql/virtual_table.h"
#include "base/queue_ticket.h"
#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/diagnostics.h"
#include "commands/gpu_choice.h"
#include "commands/invocation.h"
#include "commands/job_choice.h"
#include "commands/sql/findings_table.h"
#include "commands/sql/fleet_tables.h"
#include "commands/trace_flags.h"
#include "report/row_writer.h"
#include "report/variant_cell.h"

namespace purlin {
namespace {

constexpr std::string_view kSqlName = "sql";
// A few screenfuls. JSON and CSV have all rows.
constexpr int64_t kShownSqlRows = 200;

struct SqlOptions {
  std::optional<std::string> query;
  bool schema = false;
  std::vector<std::string> step_ranges;
  SqlLimits limits;
};

constexpr FlagTable<SqlOptions> kSqlFlags = {[](FlagSet& flags, SqlOptions& options) {
  flags.Add("--query", options.query, "TEXT", "One SELECT statement, in SQLite's dialect");
  flags.Add("--schema", options.schema, "Describe every table and column");
  BindStepRangeFlag(flags, options.step_ranges);
  BindCaptureFolderFlag(flags);
  flags.Add("--timeout", options.limits.time, "DURATION", "Stop the statement after this long")
      .Range(1);
  flags.Add("--max-rows", options.limits.rows, "N", "Stop it if its result has more rows").Range(1);
  flags.Add("--max-mb", options.limits.megabytes, "N", "Stop it if it needs more memory")
      .Range(1, 1e9);
}};

absl::StatusOr<SqlOptions> ReadSqlOptions(const Flags& flags) {
  ASSIGN_OR_RETURN(SqlOptions options, kSqlFlags.Read(flags));
  if (options.schema == options.query.has_value()) {
    return InvalidArgument("sql takes either --query TEXT or --schema");
  }
  return options;
}

std::vector<SqlTable> TablesOfSource(SourceTables& source, const Workload& workload,
                                     const DiagnosisOptions& options,
                                     std::vector<std::string>& warnings) {
  std::vector<SqlTable> tables = source.Tables();
  tables.push_back(FindingsOfSource(workload, options, warnings));
  return tables;
}

// It is the same for every source, so nothing is read for it.
Report DescribeSqlTables(bool of_fleet_too) {
  Report report;
  RowWriter heads(report, "tables", "Tables");
  RowWriter columns(report, "schema", "Columns");
  const auto describe = [&](std::string_view scope, const std::vector<SqlTable>& tables) {
    for (const SqlTable& table : tables) {
      heads.Next().Show("Of", scope).Show("Table", table.name);
      heads.Show("Meaning", table.meaning, Style::kProse);
      for (const SqlColumn& column : table.columns) {
        columns.Next().Show("Of", scope).Show("Table", table.name).Show("Column", column.name);
        columns.Show("Type", NameOfSqlType(column.type));
        columns.Show("Meaning", column.meaning, Style::kProse);
      }
    }
  };
  const Workload nothing;
  SourceTables source(nothing, {});
  describe("source", TablesOfSource(source, nothing, {}, report.warnings));
  if (of_fleet_too) describe("server", FleetTables({}, nullptr, report.warnings));
  return report;
}

// Adds the table `sql`, and says each warning once.
void AddSqlResult(SqlResult result, Report& report) {
  Table& table = report.AddTable("sql", "Result", {});
  for (std::string& name : result.columns) {
    const bool identifies = name == "rank" || name == "step" || name.ends_with("_id");
    const Style style = name == "kernel" ? Style::kName
                        : identifies     ? Style::kIdentifier
                                         : Style::kPlain;
    table.columns.push_back({std::move(name), style});
  }
  table.total_rows = result.rows;
  table.shown_rows = kShownSqlRows;
  table.stream = [each_row = std::move(result.each_row)](const RowSink& sink) {
    Row row;
    return each_row([&](const std::vector<SqlValue>& values) {
      row.clear();
      for (const SqlValue& value : values) row.push_back(CellOfVariant(value));
      return sink(row);
    });
  };
  std::set<std::string> said;
  std::erase_if(report.warnings,
                [&](const std::string& text) { return !said.insert(text).second; });
}

absl::StatusOr<Report> SqlOnSource(const Workload& workload, const Flags& flags) {
  ASSIGN_OR_RETURN(const SqlOptions options, ReadSqlOptions(flags));
  if (options.schema) return DescribeSqlTables(false);
  DiagnosisOptions diagnosis = {.step_ranges = options.step_ranges};
  ASSIGN_OR_RETURN(diagnosis.device, ChosenDevice({}, flags));
  Report report;
  SourceTables source(workload, options.step_ranges);
  std::vector<std::string> warnings;
  ASSIGN_OR_RETURN(SqlResult result,
                   RunSql(*options.query, TablesOfSource(source, workload, diagnosis, warnings),
                          options.limits));
  AddDiagnostics(std::move(source).Finish(), report);
  report.warnings.insert(report.warnings.end(), warnings.begin(), warnings.end());
  AddSqlResult(std::move(result), report);
  // The result comes first.
  std::ranges::rotate(report.tables, report.tables.end() - 1);
  return report;
}

// Most statements need less. One may take up to its own limit, which the server sees as it grows.
constexpr int64_t kMemoryOfFleetSql = 16 << 20;

absl::StatusOr<Report> AnswerSql(const Query& query, const QueryContext& context) {
  ASSIGN_OR_RETURN(const SqlOptions options, ReadSqlOptions(query.flags));
  if (options.schema) return DescribeSqlTables(query.sources.empty());
  if (!query.sources.empty()) return context.worker.Analyze(query);
  ASSIGN_OR_RETURN(const SourceOptions source, kSourceFlags.Read(query.flags));
  if (source.rank || !source.member.empty() || !options.step_ranges.empty()) {
    return InvalidArgument("--member, --rank and --step-range need a source");
  }
  ASSIGN_OR_RETURN(const PagingOptions page, kPagingFlags.Read(query.flags));
  RETURN_IF_ERROR(ReserveForScan({Lane::kSmallScan, kMemoryOfFleetSql}));
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> jobs, ChooseJobs(*context.jobs, {}));
  Report report;
  absl::StatusOr<SqlResult> result =
      RunSql(*options.query, FleetTables(jobs, &context, report.warnings), options.limits);
  if (MessageOf(result.status()).starts_with("no such table")) {
    return InvalidArgument("%s; a source, such as job:NAME, has others",
                           MessageOf(result.status()));
  }
  RETURN_IF_ERROR(result.status());
  AddSqlResult(*std::move(result), report);
  if (page.given()) {
    RETURN_IF_ERROR(KeepPage(report, page.offset.value_or(0), page.limit.value_or(kAllRows)));
  }
  return report;
}

absl::Status PrepareSql(Invocation& invocation) {
  ASSIGN_OR_RETURN(const SqlOptions options, ReadSqlOptions(invocation.query.flags));
  invocation.needs_server = invocation.query.sources.empty() && !options.schema;
  return absl::OkStatus();
}

template <typename Limit>
void LowerTo(const std::optional<Limit>& most, std::optional<Limit>& limit) {
  if (most) limit = std::min(*most, limit.value_or(*most));
}

}  // namespace

absl::Status ApplySqlLimits(const SqlLimits& limits, Query& query) {
  if (query.command != kSqlName) return absl::OkStatus();
  const auto lower = [](const SqlLimits& most, Flags& flags) {
    return kSqlFlags.Edit(flags, [&](SqlOptions& options) {
      LowerTo(most.time, options.limits.time);
      LowerTo(most.rows, options.limits.rows);
      LowerTo(most.megabytes, options.limits.megabytes);
    });
  };
  RETURN_IF_ERROR(lower(limits, query.flags));
  ASSIGN_OR_RETURN(const SqlOptions lowered, kSqlFlags.Read(query.flags));
  // A source's own flags take the place of the query's.
  for (Source& source : query.sources) RETURN_IF_ERROR(lower(lowered.limits, source.flags));
  return absl::OkStatus();
}

Command SqlCommand() {
  CommandSpec spec = {
      .name = kSqlName,
      .summary = "Ask anything about a source, or about a server's jobs, in SQL",
      .flags = kSqlFlags.specs(),
      .examples = {"purlin sql traces/ --query 'SELECT kernel, SUM(duration_ns) FROM launches "
                   "GROUP BY kernel'",
                   "purlin sql --query 'SELECT job, time FROM jobs'", "purlin sql --schema"}};
  return {.spec = std::move(spec).With(AnalysisFlags()),
          .analyze = SqlOnSource,
          .answer = AnswerSql,
          .prepare = PrepareSql,
          .shows_stored_name = true,
          .is_cached = false};
}

}  // namespace purlin
