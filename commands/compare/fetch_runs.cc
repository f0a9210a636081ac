#include "commands/compare/fetch_runs.h"

#include <algorithm>
#include <ranges>

#include "analysis/fleet/series.h"
#include "base/query_control.h"
#include "base/scratch.h"
#include "base/strings.h"
#include "commands/common_flags.h"
#include "commands/source_summary.h"
#include "proto/names.h"

namespace purlin {
namespace {

void BindComparedSourceFlags(FlagSet& flags, ComparedSourceOptions& options) {
  flags
      .AddUnbound(
          "--baseline", "SOURCE",
          "Earlier runs; jobs:LABEL=VALUE means the latest 20 since the last accepted change")
      .Takes(FlagSpec::Takes::kMany)
      .As(FlagSpec::Use::kMarkedSource)
      .Given(options.is_baseline);
  flags.Add(
      "--windowed", options.windowed,
      "The sources were cut from longer runs by the clock: judge their steps or rate of work");
}

// The names of the latest jobs since the last accepted one, oldest first, and never a candidate.
absl::StatusOr<std::vector<std::string>> RunsWithLabel(const Source& source,
                                                       const std::vector<Source>& candidates,
                                                       JobDirectory& directory) {
  pb::JobFilter filter;
  ASSIGN_OR_RETURN(*filter.add_labels(), ParseLabel(source.name));
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> jobs, directory.ListJobs(filter));
  if (jobs.empty()) return NotFound("no job has the label %s", source.name);
  std::vector<std::string> names;
  for (const pb::JobRecord& job : std::views::reverse(jobs)) {
    const auto is_job = [&](const Source& each) {
      return each.kind == Source::Kind::kJob && each.name == job.name();
    };
    if (job.before_acceptance()) continue;
    const bool is_candidate = std::ranges::any_of(candidates, is_job);
    if (job.has_revision() && !is_candidate) names.insert(names.begin(), job.name());
    // A job that has just been accepted is still judged against what came before it.
    if (names.size() == kBaselineRuns || (StartsBaseline(job) && !(is_candidate && names.empty())))
      break;
  }
  return names;
}

// `query` has one source.
absl::StatusOr<ComparedRun> FetchRun(const Query& query, const QueryContext& context,
                                     bool from_label = false) {
  ASSIGN_OR_RETURN(const ComparedSourceOptions options, kComparedSourceFlags.Read(query.flags));
  ASSIGN_OR_RETURN(const SourceOptions source, kSourceFlags.Read(query.flags));
  ASSIGN_OR_RETURN(auto summary, SummaryOf(query, 0, context, options.windowed));
  std::string name = query.sources[0].ToString();
  if (!source.member.empty()) StrAppend(&name, " (", source.member, ")");
  if (source.rank) StrAppend(&name, " (rank ", *source.rank, ")");
  return RunOf(std::move(name), std::move(summary), /*by_steps=*/false, from_label);
}

// Keeps the summary as bytes in `space`. Fetching it anew could give a later revision, or read a
// local source twice.
absl::Status PutAside(ComparedRun& run, const std::shared_ptr<ScratchSpace>& space) {
  const auto blob = std::make_shared<ScratchBlob>(space);
  RETURN_IF_ERROR(blob->Append(run.source->SerializeAsString()));
  RETURN_IF_ERROR(blob->Seal());
  run.fetch_again = [blob]() -> absl::StatusOr<std::shared_ptr<const pb::SourceSummary>> {
    std::string bytes(blob->size(), '\0');
    RETURN_IF_ERROR(blob->Read(0, bytes));
    pb::SourceSummary summary;
    if (!summary.ParseFromString(bytes)) return DataLoss("a summary that was put aside is damaged");
    return HoldSummary(std::move(summary));
  };
  run.kernels.clear();
  run.source = nullptr;
  return absl::OkStatus();
}

}  // namespace

const FlagTable<ComparedSourceOptions> kComparedSourceFlags = {BindComparedSourceFlags};

bool IsMarkedAsBaseline(const Source& source) {
  return kComparedSourceFlags.Read(source.flags).value_or(ComparedSourceOptions()).is_baseline;
}

absl::StatusOr<ComparisonInputs> FetchRuns(const Query& query, const QueryContext& context) {
  const bool any_marked = std::ranges::any_of(query.sources, IsMarkedAsBaseline);
  ComparisonInputs inputs;
  std::vector<Query> baseline;
  std::vector<Source> candidates;
  std::vector<std::string> candidate_warnings;
  const auto space = std::make_shared<ScratchSpace>();
  for (size_t i = 0; i < query.sources.size(); ++i) {
    if (any_marked ? IsMarkedAsBaseline(query.sources[i]) : i == 0) {
      baseline.push_back(query.ForSource(i));
    } else {
      candidates.push_back(query.sources[i]);
      ComparedRun& run = inputs.candidates.emplace_back();
      ASSIGN_OR_RETURN(run, FetchRun(query.ForSource(i), context));
      AddSummaryWarnings(*run.source, run.name + ": ", candidate_warnings);
      if (candidates.size() > 1) RETURN_IF_ERROR(PutAside(run, space));
      ShowProgress("Reading", i + 1, query.sources.size());
    }
  }
  if (candidates.empty()) return InvalidArgument("name the source to judge before --baseline");

  for (Query& one : baseline) {
    if (one.sources[0].kind != Source::Kind::kLabel) {
      ASSIGN_OR_RETURN(inputs.baseline.emplace_back(), FetchRun(one, context));
      inputs.baseline_name = inputs.baseline.back().name;
      continue;
    }
    inputs.baseline_name = one.sources[0].ToString();
    ASSIGN_OR_RETURN(const auto names, RunsWithLabel(one.sources[0], candidates, *context.jobs));
    for (const std::string& name : names) {
      one.sources = {{Source::Kind::kJob, name}};
      ASSIGN_OR_RETURN(inputs.baseline.emplace_back(), FetchRun(one, context, /*from_label=*/true));
    }
  }
  if (baseline.size() > 1) inputs.baseline_name = "the baseline";
  for (const ComparedRun& run : inputs.baseline)
    AddSummaryWarnings(*run.source, run.name + ": ", inputs.warnings);
  std::ranges::move(candidate_warnings, std::back_inserter(inputs.warnings));
  return inputs;
}

}  // namespace purlin
