#include "commands/analyze/analyze_sources.h"

#include "base/strings.h"
#include "commands/analyze/listings.h"
#include "commands/analyze/presentation.h"
#include "commands/analyze/side_by_side.h"

namespace purlin {
namespace {

// Without the flags that change nothing in the worker's report, so that its cache is found.
Query WorkerQuery(const Query& query, size_t source) {
  Query single = query.ForSource(source);
  for (const char* name : {"cols", "include-cols", "kernel-verbose", "list-available-metrics",
                           "experimental", "dependency", "random-port", "verbose"}) {
    single.flags.Remove(name);
  }
  return single;
}

std::string DescribeFilters(const Flags& flags) {
  std::vector<std::string> words;
  for (const char* name : {"kernel", "dispatch", "gpu-id", "rank", "block", "specs-correction"}) {
    if (flags.Has(name)) words.push_back(StrCat("--", name, " ", Join(flags.Texts(name), " ")));
  }
  return Join(words, " ");
}

absl::StatusOr<Report> Compare(const Query& query, const QueryContext& context) {
  std::vector<ComparedSource> sources;
  for (size_t i = 0; i < query.sources.size(); ++i) {
    Query single = WorkerQuery(query, i);
    const bool asks_for_rows = single.flags.Has("block") || single.flags.Has("view");
    single.flags.Add("view", {"table"});
    const std::string name = query.sources[i].ToString();
    absl::StatusOr<Report> report = context.worker.Analyze(single);
    if (!report.ok())
      return WithContext(report.status(), StrCat("source ", i + 1, " (", name, ")"));
    for (Table& table : report->tables) {
      if (table.FindColumn("Channel") && !asks_for_rows) table.hidden = true;
    }
    RETURN_IF_ERROR(KeepColumns(query.flags, *report));
    sources.push_back({name, DescribeFilters(single.flags), *std::move(report)});
  }
  return SideBySide(std::move(sources), query.flags.Has("cols"));
}

}  // namespace

absl::StatusOr<Report> AnalyzeSources(const Query& query, const QueryContext& context) {
  Report report;
  if (query.flags.Has("list-metrics") || query.flags.Has("list-blocks")) {
    ASSIGN_OR_RETURN(report, ListCatalogue(query.flags));
  } else if (query.sources.empty()) {
    return InvalidArgument(
        "analyze needs a source: a file, a folder, job:NAME, bundle:NAME or jobs:LABEL=VALUE");
  } else if (query.flags.Has("list-available-metrics")) {
    if (query.sources.size() > 1)
      return InvalidArgument("--list-available-metrics takes one source");
    ASSIGN_OR_RETURN(const Report analysis, context.worker.Analyze(WorkerQuery(query, 0)));
    ASSIGN_OR_RETURN(report, ListMetricsOf(analysis));
  } else if (query.sources.size() > 1) {
    ASSIGN_OR_RETURN(report, Compare(query, context));
  } else {
    ASSIGN_OR_RETURN(report, context.worker.Analyze(WorkerQuery(query, 0)));
    RETURN_IF_ERROR(KeepColumns(query.flags, report));
  }
  RETURN_IF_ERROR(IncludeColumns(query.flags, report));
  RETURN_IF_ERROR(ShortenKernelNames(query.flags, report));
  return report;
}

}  // namespace purlin
