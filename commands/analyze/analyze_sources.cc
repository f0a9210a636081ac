#include "base/queue_ticket.h"
#include "base/strings.h"
#include "commands/analyze/analyze_command.h"
#include "commands/analyze/demangle.h"
#include "commands/analyze/side_by_side.h"
#include "commands/analyze/tables.h"
#include "commands/common_flags.h"
#include "report/chosen_columns.h"

namespace purlin {
namespace {

absl::StatusOr<Report> AskAboutSource(const Query& query, size_t source,
                                      const QueryContext& context) {
  Query single = query.ForSource(source);
  RETURN_IF_ERROR(kAnalyzeFlags.Edit(single.flags, [&](AnalyzeFlags& flags) {
    flags.finishing = {};  // so that the worker finds the same report in its cache
    flags.side_by_side = query.sources.size() > 1;
  }));
  return context.worker.Analyze(single);
}

absl::StatusOr<ComparedSource> AskToCompare(const Query& query, size_t index,
                                            const QueryContext& context) {
  ComparedSource source = {query.sources[index].ToString()};
  ASSIGN_OR_RETURN(source.report, AskAboutSource(query, index, context));
  ASSIGN_OR_RETURN(source.outline, DetachOutline(source.report));

  const Flags given = query.ForSource(index).flags;
  ASSIGN_OR_RETURN(const AnalyzeFlags flags, kAnalyzeFlags.Read(given));
  ASSIGN_OR_RETURN(const SourceOptions common, kSourceFlags.Read(given));
  const auto describe = [&](std::string_view flag, const std::vector<std::string>& values) {
    if (values.empty()) return;
    StrAppend(&source.filters, source.filters.empty() ? "" : " ", flag, " ", Join(values, " "));
  };
  describe("--kernel", flags.kernels);
  describe("--kernel-name", flags.kernel_names);
  describe("--dispatch", flags.dispatches);
  describe("--gpu-id", flags.gpus);
  if (!common.member.empty()) describe("--member", {common.member});
  if (common.rank) describe("--rank", {StrCat(*common.rank)});
  describe("--block", flags.counters.blocks);
  describe("--specs-correction", flags.specs_corrections);
  return source;
}

// Of a source's rows, and of their copies in the tables side by side.
int64_t MemoryToCompare(const Report& report) {
  size_t bytes = 0;
  for (const Table& table : report.tables) {
    for (const Row& row : table.rows) {
      for (const Cell& cell : row) bytes += sizeof(Cell) + cell.text().size();
    }
  }
  return 2 * static_cast<int64_t>(bytes);
}

absl::StatusOr<Report> CompareSources(const Query& query, const std::vector<std::string>& columns,
                                      const QueryContext& context) {
  std::vector<ComparedSource> sources;
  std::vector<std::shared_ptr<void>> held;
  for (size_t i = 0; i < query.sources.size(); ++i) {
    absl::StatusOr<ComparedSource> source = AskToCompare(query, i, context);
    RETURN_IF_ERROR(WithContext(source.status(),
                                StrCat("source ", i + 1, " (", query.sources[i].ToString(), ")")));
    RETURN_IF_ERROR(KeepMetricColumns(columns, source->report));
    RETURN_IF_ERROR(CheckCancelled());
    ASSIGN_OR_RETURN(held.emplace_back(), HoldMemory(MemoryToCompare(source->report)));
    sources.push_back(*std::move(source));
  }
  return SideBySide(std::move(sources), !columns.empty());
}

// The tables of each framework that has operators, with its name before their IDs and titles.
absl::StatusOr<Report> ListOperators(const Workload& workload, const AnalyzeFlags& flags) {
  Report report;
  const bool has_markers = HasOperatorMarkers(workload);
  for (const bool is_torch : {true, false}) {
    if (!has_markers) break;
    AnalyzeOptions options = flags;
    (is_torch ? options.triton : options.torch) = {};
    (is_torch ? options.torch : options.triton).only_list = true;
    const absl::StatusOr<SourceAnalysis> analysis = AnalyzeSource(workload, options);
    if (absl::IsFailedPrecondition(analysis.status())) continue;
    RETURN_IF_ERROR(analysis.status());
    const size_t first = report.tables.size();
    AddOperatorTreeTables(*analysis->operators, analysis->top, report);
    for (size_t i = first; i < report.tables.size(); ++i) {
      report.tables[i].id.insert(0, is_torch ? "torch_" : "triton_");
      report.tables[i].title.insert(0, is_torch ? "PyTorch " : "Triton ");
    }
    report.warnings = analysis->Warnings();
  }
  if (report.tables.empty())
    report.warnings.emplace_back("the source holds no markers of PyTorch or Triton operators");
  return report;
}

}  // namespace

absl::StatusOr<Report> AnalyzeWorkload(Workload&& workload, const Flags& flags) {
  ASSIGN_OR_RETURN(AnalyzeFlags options, kAnalyzeFlags.Read(flags));
  ASSIGN_OR_RETURN(const SourceOptions source, kSourceFlags.Read(flags));
  options.arch = source.arch;
  options.counters.roofline.max_dispatches = options.kernel_rows;
  if (options.list_operators) return ListOperators(workload, options);
  ASSIGN_OR_RETURN(const SourceAnalysis analysis, AnalyzeSource(std::move(workload), options));
  if (options.list_available_metrics) return ListAvailableMetrics(analysis, options);
  return ReportOfSource(analysis, options);
}

absl::StatusOr<Report> AnalyzeSources(const Query& query, const QueryContext& context) {
  ASSIGN_OR_RETURN(const AnalyzeFlags flags, kAnalyzeFlags.Read(query.flags));
  Report report;
  if (flags.list_metrics_of || flags.list_blocks_of) {
    ASSIGN_OR_RETURN(report, ListCatalogue(flags));
  } else if (query.sources.empty()) {
    return InvalidArgument(
        "analyze needs a source: a file, a folder, job:NAME, bundle:NAME or jobs:LABEL=VALUE");
  } else if (query.sources.size() == 1) {
    ASSIGN_OR_RETURN(report, AskAboutSource(query, 0, context));
    RETURN_IF_ERROR(KeepMetricColumns(flags.finishing.columns, report));
  } else if (flags.list_available_metrics || flags.list_operators) {
    return InvalidArgument("--list-%s takes one source",
                           flags.list_operators ? "operators" : "available-metrics");
  } else {
    ASSIGN_OR_RETURN(report, CompareSources(query, flags.finishing.columns, context));
  }
  RETURN_IF_ERROR(IncludeColumns(flags.finishing.included_columns, report));
  const int level =
      static_cast<int>(flags.finishing.name_level.value_or(AnalyzeFlags::kWholeNames));
  // An export joins its tables by the full name.
  if (level < AnalyzeFlags::kWholeNames && !flags.counters.per_kernel)
    RenameKernels([level](const auto& name) { return KernelNameAtLevel(name, level); }, report);
  return report;
}

}  // namespace purlin
