#include "analysis/compare/compare.h"

#include <algorithm>

#include "analysis/compare/contest.h"
#include "analysis/compare/lead.h"
#include "analysis/compare/tables.h"
#include "analysis/compare/windows.h"
#include "commands/sentences.h"
#include "shard/rank_coverage.h"

namespace purlin {
namespace {

absl::StatusOr<Thresholds> ThresholdsOf(const Flags& flags) {
  Thresholds thresholds;
  ASSIGN_OR_RETURN(thresholds.job_percent, flags.Number("max-slowdown", thresholds.job_percent));
  ASSIGN_OR_RETURN(thresholds.kernel_percent,
                   flags.Number("max-kernel-slowdown", thresholds.kernel_percent));
  return thresholds;
}

// Each of these gives a sentence, or nothing if all is well.

std::string TimingMismatch(const ComparedRun& baseline, const ComparedRun& run) {
  for (const ComparedRun* each : {&baseline, &run}) {
    if (!each->conditions.timed || each->times.elapsed() <= 0)
      return each->name + " has no timings, such as a kernel trace";
  }
  if (baseline.conditions.under_counters == run.conditions.under_counters) return "";
  const bool ours = run.conditions.under_counters;
  return StrCat((ours ? run : baseline).name,
                " was timed under counters, which slow kernels down, and ",
                (ours ? baseline : run).name,
                " by a trace; `purlin analyze` sets their counters side by side");
}

std::string SetUpMismatch(const ComparedRun& baseline, const ComparedRun& run, const Flags& flags) {
  const auto differs = [&](std::string_view what, const auto& theirs, const auto& ours) {
    return StrCat(what, " differs: ", theirs, " in ", baseline.name, ", and ", ours, " in ",
                  run.name);
  };
  const Conditions& theirs = baseline.conditions;
  const Conditions& ours = run.conditions;
  if (!theirs.gpu.empty() && !ours.gpu.empty() && theirs.gpu != ours.gpu)
    return differs("the GPU", theirs.gpu, ours.gpu);
  if (theirs.world_size != ours.world_size)
    return differs("the world size", theirs.world_size, ours.world_size);
  for (const std::string& label : flags.Texts("same")) {
    const auto value = [&](const ComparedRun& each) {
      return FindProperty(each.source->jobs(0).labels(), label);
    };
    if (!value(baseline) && !value(run))
      return StrCat("neither ", baseline.name, " nor ", run.name, " has the label ", label);
    if (value(baseline) != value(run))
      return differs("the label " + label, value(baseline).value_or("none"),
                     value(run).value_or("none"));
  }
  return "";
}

// Those that every run has without timings, such as ranks that only write files.
int RanksWithoutGpu(const Contest& contest) {
  int fewest = INT32_MAX;
  for (const std::vector<ComparedRun>* side : {&contest.baseline, &contest.candidates}) {
    for (const ComparedRun& run : *side) fewest = std::min(fewest, run.ranks - run.timed_ranks);
  }
  return fewest;
}

// For runs whose ranks differ, if one of them holds a single rank.
std::string AdviceForOneRank(const Contest& contest) {
  for (const std::vector<ComparedRun>* side : {&contest.candidates, &contest.baseline}) {
    for (const ComparedRun& run : *side) {
      const pb::SourceSummary::Job& job = run.source->jobs(0);
      if (RankCoverage::Of(job).present != 1 || job.one_rank_chosen()) continue;
      const int rank = job.summary().ranks(0).rank();
      return StrCat(". If only rank ", rank, " was traced, add --rank ", rank,
                    " to judge that rank alone");
    }
  }
  return "";
}

std::string LostRecords(const ComparedRun& run) {
  if (!run.lost_too_many()) return "";
  return StrCat("the tracer lost the kernels of ", Counted(run.lost_launches, "launch call"),
                " in ", run.name, " (", Percent(100 * run.lost_share),
                "), whose time shows as idle or not at all");
}

std::string TooFewRanks(const ComparedRun& run, int without_gpu, double max_missing_percent) {
  const int missing = run.conditions.world_size -
                      (run.conditions.timed ? run.timed_ranks + without_gpu : run.ranks);
  if (100.0 * missing <= max_missing_percent * run.conditions.world_size) return "";
  return StrCat(run.name, " is missing ", missing, " of its ", run.conditions.world_size,
                " ranks, more than --max-missing ", Percent(max_missing_percent));
}

// Runs that a label brought are passed over if they have an objection, as long as any run is left.
// Returns the objection that stands.
template <typename Objection>
std::string SiftBaseline(Contest& contest, Objection objection) {
  if (contest.baseline.empty()) return StrCat(contest.baseline_name, " has no other merged run");
  std::vector<std::string> objections;
  objections.reserve(contest.baseline.size());
  for (const ComparedRun& run : contest.baseline) objections.push_back(objection(run));
  for (size_t i = 0; i < objections.size(); ++i) {
    if (!objections[i].empty() && !contest.optional[i]) return objections[i];
  }
  if (std::ranges::none_of(objections, &std::string::empty)) return objections.back();
  for (auto i = std::ssize(objections) - 1; i >= 0; --i) {
    if (objections[i].empty()) continue;
    contest.warnings.push_back("a run was left out of the baseline, since " + objections[i]);
    contest.baseline.erase(contest.baseline.begin() + i);
    contest.optional.erase(contest.optional.begin() + i);
  }
  return "";
}

// Called after the sifting, so that a run which is left out has no say.
void GoByStepsIfMarked(Contest& contest) {
  const auto has_steps = [](const ComparedRun& run) { return HasSteps(*run.source); };
  const auto lacks_steps = [&](const ComparedRun& run) {
    return has_steps(run) ? "" : run.name + " marks no steps";
  };
  if (std::ranges::all_of(contest.candidates, has_steps) &&
      SiftBaseline(contest, lacks_steps).empty()) {
    for (std::vector<ComparedRun>* side : {&contest.baseline, &contest.candidates}) {
      for (ComparedRun& run : *side) run = RunOf(run.name, run.source, /*by_steps=*/true);
    }
  } else if (std::ranges::any_of(contest.candidates, has_steps) ||
             std::ranges::any_of(contest.baseline, has_steps)) {
    contest.warnings.push_back(StrCat("only some of the runs mark their steps, so ",
                                      HasWindows(contest) ? "rates of work" : "whole runs",
                                      " are compared"));
  }
}

// Takes the runs by their steps if they can be, or else by their rate if any is a window. Returns
// the objection that stands.
std::string ChooseUnits(Contest& contest) {
  GoByStepsIfMarked(contest);
  if (contest.candidates[0].by_steps || !HasWindows(contest)) return "";
  KeepToOneKindOfRun(contest);
  if (!HasWindows(contest)) return "";
  const ComparedRun& first = contest.candidates[0];
  const std::string objection = SiftBaseline(contest, [&](const ComparedRun& each) {
    const bool shares = std::ranges::any_of(
        each.kernels, [&](const auto& kernel) { return first.kernels.contains(kernel.first); });
    return shares ? "" : NoCommonWork(each, first);
  });
  return objection.empty() ? GoByRate(contest) : objection;
}

// Whether labels brought all its runs.
bool IsSeries(const Contest& contest) { return std::ranges::count(contest.optional, false) == 0; }

std::string BaselineName(const Contest& contest) {
  const bool plain = contest.baseline.size() == 1 && !contest.optional[0];
  return plain ? contest.baseline_name
               : StrCat(contest.baseline_name, " (", Counted(std::ssize(contest.baseline), "run"),
                        ")");
}

Report ReportOn(const Contest& contest, std::span<const Comparison> comparisons,
                const Thresholds& thresholds, std::string title) {
  Report report = {.warnings = contest.warnings};
  Table& findings = AddFindings(report, std::move(title));
  for (const Comparison& comparison : comparisons) {
    for (Finding& finding : LeadOf(comparison, BaselineName(contest), thresholds)) {
      if (finding.heading == "Noise" && &comparison != &comparisons.back()) continue;
      findings.rows.push_back({std::move(finding.heading), std::move(finding.text)});
    }
  }
  AddComparisonTables(comparisons, BaselineName(contest), report);
  return report;
}

// For what must be known before the figures are believed.
void AddCaution(std::string heading, std::string text, Report& report) {
  std::vector<Row>& rows = report.FindTable("findings")->rows;
  rows.insert(rows.begin(), {std::move(heading), std::move(text)});
}

void AddOutcome(int status, const std::string& reason, Report& report) {
  report.exit_status = status;
  const char* outcome = status == 0 ? "pass" : status == kRegressed ? "regression" : "cannot judge";
  Table& findings = *report.FindTable("findings");
  findings.title = status == 0            ? "Check passed"
                   : status == kRegressed ? "Check failed"
                                          : "Check cannot judge";
  if (!reason.empty())
    findings.rows.insert(findings.rows.begin(),
                         {status == kRegressed ? "Failed" : "Reason", reason + "."});
  Table& table = report.AddTable("check", "Outcome", {{"Outcome"}, {"Exit_Status"}, {"Reason"}});
  table.rows.push_back({outcome, status, TextOrNull(reason)});
  table.hidden = true;
}

std::string Regression(const Comparison& comparison, const Thresholds& thresholds,
                       bool gates_kernels) {
  if (comparison.change.verdict == Verdict::kSlower) {
    return StrCat("The job is ", Percent(comparison.change.percent),
                  " slower, and --max-slowdown allows ", Percent(thresholds.job_percent));
  }
  std::vector<std::string> over;
  for (const KernelChange& kernel : comparison.kernels) {
    // Such a kernel's time is mostly its wait for other ranks.
    if (!gates_kernels || WorkOfKernel(kernel.name) == KernelWork::kCommunication) continue;
    if (kernel.change.verdict == Verdict::kSlower &&
        kernel.change.percent > thresholds.kernel_percent) {
      over.push_back(StrCat(AbbreviatedKernelName(kernel.name), " (",
                            SignedPercent(kernel.change.percent), ")"));
    }
  }
  return over.empty() ? ""
                      : StrCat("Slower than the ", Percent(thresholds.kernel_percent),
                               " that --max-kernel-slowdown allows: ", ListSome(over, 3));
}

}  // namespace

Report CannotJudge(const std::string& reason) {
  Report report;
  AddFindings(report, "");
  report.AddTable("breakdown", "The change in parts", {{"Part"}, {"Change(ms)"}}).hidden = true;
  report.AddTable("changes", "Kernels, per launch", {{"Kernel_Name"}, {"Verdict"}, {"Change(%)"}})
      .hidden = true;
  AddOutcome(kCannotJudge, reason, report);
  return report;
}

absl::StatusOr<Report> CompareSources(const Query& query, const QueryContext& context) {
  ASSIGN_OR_RETURN(const Thresholds thresholds, ThresholdsOf(query.flags));
  ASSIGN_OR_RETURN(Contest contest, ContestOf(query, context));
  for (const ComparedRun& run : contest.candidates) {
    const std::string objection =
        SiftBaseline(contest, [&](const ComparedRun& each) { return TimingMismatch(each, run); });
    if (!objection.empty()) return FailedPrecondition("nothing to compare: %s", objection);
  }
  // Another GPU or world size is a fair thing to compare with, but not to mix into a baseline.
  if (IsSeries(contest)) {
    SiftBaseline(contest, [&](const ComparedRun& each) {
      return SetUpMismatch(each, contest.candidates[0], {});
    });
    SiftBaseline(contest, LostRecords);
  }
  if (const std::string objection = ChooseUnits(contest); !objection.empty())
    return FailedPrecondition("nothing to compare: %s", objection);
  std::vector<Comparison> comparisons;
  comparisons.reserve(contest.candidates.size());
  std::vector<std::string> doubts;
  for (const ComparedRun& run : contest.candidates) {
    Comparison& comparison =
        comparisons.emplace_back(Compare(contest.baseline, run, thresholds, IsSeries(contest)));
    const bool lossy =
        run.lost_too_many() || std::ranges::any_of(contest.baseline, &ComparedRun::lost_too_many);
    const std::string doubt =
        lossy ? "" : DoubtAboutWindows(contest, comparison, thresholds, IsSeries(contest));
    if (!doubt.empty()) doubts.push_back(doubt);
    comparison.in_doubt = lossy || !doubt.empty();
  }
  Report report = ReportOn(contest, comparisons, thresholds, "What changed");
  for (const ComparedRun& run : contest.candidates) {
    const std::string difference = SetUpMismatch(contest.baseline.back(), run, {});
    if (!difference.empty())
      report.FindTable("findings")
          ->rows.push_back({"Set-up", StrCat("Note that ", difference, ".")});
  }
  for (const std::string& doubt : doubts) AddCaution("In doubt", doubt + ".", report);
  for (const std::vector<ComparedRun>* side : {&contest.baseline, &contest.candidates}) {
    for (const ComparedRun& run : *side) {
      if (run.lost_too_many())
        AddCaution("Incomplete",
                   StrCat("Only times per launch can be trusted, since ", LostRecords(run), "."),
                   report);
    }
  }
  return report;
}

absl::StatusOr<Report> CheckSource(const Query& query, const QueryContext& context) {
  if (std::ranges::count_if(
          query.sources, [](const Source& source) { return !source.flags.Has("baseline"); }) != 1 ||
      query.sources.size() < 2) {
    return InvalidArgument("check takes one source, and then --baseline with one or more");
  }
  ASSIGN_OR_RETURN(const Thresholds thresholds, ThresholdsOf(query.flags));
  ASSIGN_OR_RETURN(const double max_missing, query.flags.Number("max-missing", 5, 0, 100));
  ASSIGN_OR_RETURN(Contest contest, ContestOf(query, context));
  const ComparedRun& run = contest.candidates[0];
  const int without_gpu = RanksWithoutGpu(contest);
  const auto too_few_ranks = [&](const ComparedRun& each) {
    return TooFewRanks(each, without_gpu, max_missing);
  };
  std::string objection = too_few_ranks(run);
  if (objection.empty()) objection = LostRecords(run);
  if (objection.empty()) {
    objection = SiftBaseline(contest, [&](const ComparedRun& each) {
      for (const std::string& found :
           {TimingMismatch(each, run), SetUpMismatch(each, run, query.flags), too_few_ranks(each),
            LostRecords(each)}) {
        if (!found.empty()) return found;
      }
      return std::string();
    });
  }
  if (objection.empty()) {
    objection = ChooseUnits(contest);
  } else if (!too_few_ranks(run).empty() ||
             std::ranges::any_of(contest.baseline, [&](const ComparedRun& each) {
               return each.conditions.world_size != run.conditions.world_size ||
                      !too_few_ranks(each).empty();
             })) {
    objection += AdviceForOneRank(contest);
  }
  if (!objection.empty()) {
    Report report = CannotJudge("The runs cannot be compared, since " + objection);
    report.warnings = contest.warnings;
    return report;
  }
  Comparison comparison = Compare(contest.baseline, run, thresholds, IsSeries(contest));
  const std::string regression =
      Regression(comparison, thresholds, query.flags.Has("max-kernel-slowdown"));
  const std::string doubt = DoubtAboutWindows(contest, comparison, thresholds, IsSeries(contest));
  comparison.in_doubt = !doubt.empty();
  Report report = ReportOn(contest, {&comparison, 1}, thresholds, "");
  if (!regression.empty()) {
    AddOutcome(kRegressed, regression, report);
  } else {
    AddOutcome(doubt.empty() ? 0 : kCannotJudge, doubt, report);
  }
  return report;
}

}  // namespace purlin
