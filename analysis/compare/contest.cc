#include "analysis/compare/contest.h"

#include <algorithm>
#include <ranges>

#include "base/strings.h"
#include "commands/source_summary.h"
#include "proto/names.h"
#include "shard/rank_coverage.h"
#include "shard/skips.h"

namespace purlin {
namespace {

using Summary = std::shared_ptr<const pb::SourceSummary>;

struct Entrant {
  std::string name;
  Summary summary;
  bool optional = false;
};

// The latest since the last accepted change, oldest first, and never a candidate.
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
    if (names.size() == kBaselineRuns || (job.accepted() && !(is_candidate && names.empty())))
      break;
  }
  return names;
}

absl::StatusOr<Entrant> Enter(const Query& query, const QueryContext& context) {
  ASSIGN_OR_RETURN(Summary summary, SummaryOf(query, 0, context, query.flags.Has("windowed")));
  std::string name = query.sources[0].ToString();
  if (query.flags.Has("rank")) StrAppend(&name, " (rank ", query.flags.Text("rank"), ")");
  return Entrant{std::move(name), std::move(summary)};
}

absl::Status EnterRuns(Query query, const std::vector<Source>& candidates,
                       const QueryContext& context, std::vector<Entrant>& baseline) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names,
                   RunsWithLabel(query.sources[0], candidates, *context.jobs));
  for (const std::string& name : names) {
    query.sources = {{Source::Kind::kJob, name}};
    ASSIGN_OR_RETURN(baseline.emplace_back(), Enter(query, context));
    baseline.back().optional = true;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Contest> ContestOf(const Query& query, const QueryContext& context) {
  const auto marked = [](const Source& source) { return source.flags.Has("baseline"); };
  const bool any_marked = std::ranges::any_of(query.sources, marked);
  const auto in_baseline = [&](size_t i) { return any_marked ? marked(query.sources[i]) : i == 0; };
  std::vector<Source> judged;
  std::vector<Entrant> candidates;
  for (size_t i = 0; i < query.sources.size(); ++i) {
    if (in_baseline(i)) continue;
    judged.push_back(query.sources[i]);
    ASSIGN_OR_RETURN(candidates.emplace_back(), Enter(query.ForSource(i), context));
  }
  if (candidates.empty()) return InvalidArgument("name the source to judge before --baseline");

  Contest contest;
  std::vector<Entrant> baseline;
  std::vector<std::string> names;
  for (size_t i = 0; i < query.sources.size(); ++i) {
    if (!in_baseline(i)) continue;
    if (query.sources[i].kind == Source::Kind::kLabel) {
      RETURN_IF_ERROR(EnterRuns(query.ForSource(i), judged, context, baseline));
      names.push_back(query.sources[i].ToString());
    } else {
      ASSIGN_OR_RETURN(baseline.emplace_back(), Enter(query.ForSource(i), context));
      names.push_back(baseline.back().name);
    }
  }
  contest.baseline_name = names.size() == 1 ? names[0] : "the baseline";

  for (const std::vector<Entrant>* side : {&baseline, &candidates}) {
    for (const Entrant& entrant : *side) {
      AddSummaryWarnings(*entrant.summary, entrant.name + ": ", contest.warnings);
      (side == &baseline ? contest.baseline : contest.candidates)
          .push_back(RunOf(entrant.name, entrant.summary, /*by_steps=*/false));
      if (side == &baseline) contest.optional.push_back(entrant.optional);
    }
  }
  return contest;
}

}  // namespace purlin
