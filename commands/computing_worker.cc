#include "commands/computing_worker.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "analysis/forecast/forecast.h"
#include "analysis/kernels/analyze.h"
#include "analysis/roofline/roofline.h"
#include "analysis/simulate/simulate.h"
#include "analysis/summary/summary.h"
#include "base/strings.h"
#include "commands/report/report.h"

namespace purlin {
namespace {

// One that keeps or changes the workload takes it over, since a large job's is costly to copy.
using Analysis = std::function<absl::StatusOr<Report>(Workload&&, const Flags&)>;

Analysis FindAnalysis(std::string_view name) {
  static const std::map<std::string_view, Analysis> analyses = {
      // One line each, in order of name.
      {"analyze", Analyze},          {"forecast", ForecastAnalysis}, {"report", ReportAnalysis},
      {"roofline", AnalyzeRoofline}, {"simulate", SimulateAnalysis},
  };
  const auto found = analyses.find(name);
  return found == analyses.end() ? nullptr : found->second;
}

}  // namespace

absl::StatusOr<Report> RunAnalysis(std::string_view name, Workload workload, const Flags& flags) {
  const Analysis analysis = FindAnalysis(name);
  if (analysis == nullptr) return InvalidArgument("there is no analysis called '%s'", name);
  ASSIGN_OR_RETURN(const int64_t offset, flags.Int("offset", 0));
  ASSIGN_OR_RETURN(const int64_t limit, flags.Int("limit", kAllRows));
  RETURN_IF_ERROR(SelectRank(flags, workload));
  ASSIGN_OR_RETURN(Report report, analysis(std::move(workload), flags));
  if (flags.Has("offset") || flags.Has("limit")) RETURN_IF_ERROR(KeepPage(report, offset, limit));
  return report;
}

absl::Status SelectRank(const Flags& flags, Workload& workload) {
  if (!flags.Has("rank") || workload.jobs.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int64_t chosen, flags.Int("rank", 0));
  std::set<int64_t> known;
  for (JobShards& job : workload.jobs) {
    for (const RankShards& rank : job.ranks) known.insert(rank.rank);
    std::erase_if(job.ranks, [&](const RankShards& rank) { return rank.rank != chosen; });
    job.one_rank_chosen = true;
  }
  if (!known.contains(chosen)) {
    return NotFound("there is no rank %d; the source has %s", chosen,
                    ListRanges(std::vector<int64_t>(known.begin(), known.end())));
  }
  for (const JobShards& job : workload.jobs) {
    if (job.ranks.empty()) {
      workload.warnings.push_back(StrCat(job.name, ": left out, since it has no rank ", chosen));
    }
  }
  std::erase_if(workload.jobs, [](const JobShards& job) { return job.ranks.empty(); });
  return absl::OkStatus();
}

absl::StatusOr<Report> ComputingWorker::Analyze(const Query& query) {
  Workload all;
  for (Source source : query.sources) {
    // The one flag that reading needs.
    if (query.flags.Has("rank_regex"))
      source.flags.Add("rank_regex", query.flags.Texts("rank_regex"));
    ASSIGN_OR_RETURN(Workload part, load_(source));
    for (JobShards& job : part.jobs) {
      if (query.sources.size() > 1 && job.name.empty()) job.name = source.ToString();
      all.jobs.push_back(std::move(job));
    }
    all.warnings.insert(all.warnings.end(), part.warnings.begin(), part.warnings.end());
    all.progress = part.progress;
  }
  return RunAnalysis(query.command, std::move(all), query.flags);
}

absl::StatusOr<v1::SourceSummary> ComputingWorker::Summarize(const Source& source,
                                                             const Flags& flags) {
  ASSIGN_OR_RETURN(Workload workload, load_(source));
  RETURN_IF_ERROR(SelectRank(flags, workload));
  return SummarizeWorkload(workload);
}

}  // namespace purlin
