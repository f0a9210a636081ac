#include "commands/compare/findings.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "analysis/compare/highlights.h"
#include "analysis/compare/noise.h"
#include "base/plain_number.h"
#include "base/strings.h"
#include "commands/compare/cause_tables.h"
#include "commands/compare/phrases.h"
#include "commands/compare/program_tables.h"
#include "commands/sentences.h"

namespace purlin {
namespace {

// The findings should fit on one screen. The tables have the rest.
constexpr size_t kKernelsInFindings = 3;
constexpr size_t kFiguresInFinding = 3;
constexpr double kMinShareOfChange = 0.1;  // of a part that is named

std::string DescribeElapsed(const Comparison& comparison) {
  const ComparedRun& run = *comparison.run;
  const Change& change = comparison.change;
  return StrCat(
      run.conditions.under_counters ? "kernel time under counters"
      : run.conditions.host_only    ? "the host's time"
                                    : "elapsed GPU time",
      run.by_steps ? " per step "
      : run.rate   ? " for the same work "
                   : " ",
      FromTo(comparison.before.elapsed(), run.times.elapsed()), " (", SignedPercent(change.percent),
      comparison.knows_noise()
          ? StrCat("; 99% interval ", SignedPercent(change.low), " to ", SignedPercent(change.high))
          : "",
      ")");
}

std::string DescribeParts(const Comparison& comparison) {
  auto parts = NamedParts(comparison.breakdown);
  std::ranges::stable_sort(parts, {}, [](const auto& part) { return -std::abs(part.second); });
  std::vector<std::string> words;
  for (const auto& [part, added] : parts) {
    if (std::abs(added) < kMinShareOfChange * std::abs(comparison.added_ns())) break;
    words.push_back(StrCat(part, " ", SignedDuration(added)));
  }
  return StrCat("Of the ", SignedDuration(comparison.added_ns()), ": ", Join(words, ", "), ".");
}

std::vector<Row> HeadlineRows(const Comparison& comparison, const Highlights& highlights,
                              const std::string& baseline, const Thresholds& thresholds) {
  using enum Highlights::Headline;
  const ComparedRun& run = *comparison.run;
  const std::string elapsed = DescribeElapsed(comparison);
  switch (highlights.headline) {
    case kInDoubt:
      return {{"As recorded", StrCat("From ", baseline, " to ", run.name, ": ", elapsed, ".")}};
    case kMostlyIdle: {
      const Change& busy = highlights.busy;
      const bool same = busy.verdict == Verdict::kSame;
      return {{StrCat("Kernels ", same ? "unchanged" : NameOf(busy.verdict)),
               StrCat("The GPU's busy time in ", run.name, " is ",
                      same ? "about that of "
                           : Percent(std::abs(busy.percent)) +
                                 (busy.percent > 0 ? " more than in " : " less than in "),
                      baseline, ": ", FromTo(comparison.before.busy(), run.times.busy()), " (",
                      SignedPercent(busy.percent), ").")},
              {"Mostly idle",
               StrCat("The GPU is idle for ", Percent(100 * run.times.idle / run.times.elapsed()),
                      " of the run, so the ", elapsed, " measures the host",
                      highlights.changed_on_host ? ", and that is where it changed." : ".")}};
    }
    case kTooShort:
      return {{"Too short to tell",
               StrCat("Where the windows begin and end can move the result by ",
                      Percent(PercentOfLog(run.edge_error())), ", which is more than ", run.name,
                      " differs from ", baseline, ": ", elapsed,
                      ". Longer windows or marked steps would tell.")}};
    case kTooNoisy:
      return {{"Too noisy to tell", StrCat("The runs of ", baseline, " vary too much to say that ",
                                           run.name, " differs: ", elapsed, ".")}};
    case kNoChange:
      return {{"No change", StrCat(run.name, " is as fast as ", baseline, ", within ",
                                   comparison.knows_noise() ? "noise or " : "", "the threshold of ",
                                   Percent(thresholds.job_percent), ": ", elapsed, ".")}};
    case kChanged:
      break;
  }
  std::vector<Row> rows = {{comparison.change.percent > 0 ? "Slower" : "Faster",
                            StrCat(run.name, TakesLongerOrLess(comparison.change.percent), " than ",
                                   baseline, ": ", elapsed, ".")}};
  if (!run.conditions.host_only) rows.push_back({"Where", DescribeParts(comparison)});
  return rows;
}

std::string DescribeKernel(const KernelChange& kernel, const Thresholds& thresholds) {
  const std::string name = AbbreviatedKernelName(kernel.name);
  if (kernel.change.verdict == Verdict::kNew)
    return StrCat(name, " is new, and takes ", HumanDuration(kernel.after.total), ".");
  if (kernel.change.verdict == Verdict::kGone)
    return StrCat(name, " is gone; it took ", HumanDuration(kernel.before.total), ".");
  const std::string subject =
      !kernel.rename
          ? name
          : StrCat(name, ", which replaces ", AbbreviatedKernelName(kernel.old_name()), ",");
  const bool count_changed = kernel.count_changed();
  const std::string count = StrCat("runs ", PlainNumber(kernel.after.launches, 4),
                                   " times instead of ", PlainNumber(kernel.before.launches, 4));
  if (kernel.change.verdict == Verdict::kSame && count_changed)
    return StrCat(subject, " ", count, " (", SignedDuration(kernel.added_ns()), ").");
  const std::string evidence = DescribeEvidence(kernel, kFiguresInFinding);
  if (kernel.change.verdict == Verdict::kSame) {
    const bool close = std::abs(kernel.change.percent) <= thresholds.kernel_percent;
    return StrCat(subject,
                  close ? " takes the same time (" : " differs in time by no more than noise (",
                  SignedPercent(kernel.change.percent), ") although it changed: ", evidence, ".");
  }
  return StrCat(subject, TakesLongerOrLess(kernel.change.percent), " per launch (",
                FromTo(kernel.before.per_launch, kernel.after.per_launch), ")",
                count_changed ? ", and " + count : "", evidence.empty() ? "" : ": ", evidence, ".");
}

void AddSlowRanksFinding(const Comparison& comparison, std::vector<Row>& rows) {
  if (comparison.slow_ranks.empty()) return;
  std::vector<std::string> ranks;
  ranks.reserve(comparison.slow_ranks.size());
  for (const SlowRank& rank : comparison.slow_ranks) {
    ranks.push_back(StrCat("rank ", rank.rank, rank.host.empty() ? "" : " on ", rank.host, " (",
                           SignedPercent(rank.percent), ")"));
  }
  rows.push_back({"Ranks", StrCat("Against the baseline, kernels did worse on ", ListSome(ranks, 4),
                                  " than on the others. `purlin ranks` says why.")});
}

void AddKernelFindings(const Comparison& comparison, const Highlights& highlights,
                       const Thresholds& thresholds, std::vector<Row>& rows) {
  const size_t named = std::min(highlights.kernels.size(), kKernelsInFindings);
  for (const KernelChange* kernel : std::span(highlights.kernels).first(named))
    rows.push_back({"Kernel", DescribeKernel(*kernel, thresholds)});
  if (const auto more = static_cast<int64_t>(highlights.kernels.size() - named); more > 0) {
    rows.push_back({"Others", Counted(more + highlights.minor_changes, "more kernel") +
                                  " changed, each by less time."});
  } else if (const KernelChange* top = highlights.costliest; named == 0 && top != nullptr) {
    const std::string cause = DescribeAttribution(*top);
    rows.push_back(
        {"Kernels",
         StrCat(
             highlights.minor_changes == 0 ? "No kernel changed" : "No kernel that matters changed",
             comparison.slow_ranks.empty() ? "" : " on the other ranks", "; the costliest, ",
             AbbreviatedKernelName(top->name), ", moved by ", SignedPercent(top->change.percent),
             cause.empty() ? "" : StrCat(" (", cause, ")"), ".")});
  }
}

}  // namespace

void AddComparisonFindings(const ComparisonResult& result, const Thresholds& thresholds,
                           std::vector<Row>& rows) {
  const std::string baseline = BaselineName(*result.runs);
  const size_t i = result.comparisons.size() - 1;
  const bool is_last = result.comparisons.size() == result.runs->candidates.size();
  const Comparison& comparison = result.comparisons[i];
  const CauseComparison& causes = result.causes[i];
  Highlights highlights = SummarizeComparison(comparison, thresholds);
  if (causes.slower_only_on_host) {
    rows.push_back(
        {"Slower", StrCat("In ", comparison.run->name, ", a ", DescribeLongerStep(causes),
                          ". The GPU's times do not show that wait.")});
    highlights.headline = Highlights::Headline::kInDoubt;
  }
  for (Row& row : HeadlineRows(comparison, highlights, baseline, thresholds))
    rows.push_back(std::move(row));
  AddCauseFindings(comparison, causes, rows);
  AddSlowRanksFinding(comparison, rows);
  if (result.by == CompareBy::kKernel) {
    AddKernelFindings(comparison, highlights, thresholds, rows);
  } else {
    AddProgramFindings(result.program_changes[i], result.by, rows);
  }
  if (const ComparedRun& run = *comparison.run; run.rate) {
    rows.push_back(
        {"Windows",
         StrCat("A window's length says nothing about its speed, so times and launches are scaled "
                "to the work in ",
                run.rate->reference, ". ", run.name, " did ", Percent(100 * run.rate->work_ratio),
                " of that work in ", HumanDuration(run.rate->length), ".")});
  }
  if (!comparison.knows_noise() && is_last) {
    rows.push_back(
        {"Noise",
         StrCat("Unknown, with ",
                Counted(static_cast<int64_t>(comparison.baseline_runs), "baseline run"),
                ": the verdict rests on the threshold alone (", Percent(thresholds.job_percent),
                " for the job, ", Percent(thresholds.kernel_percent),
                " for a kernel). Three or more runs measure it.")});
  }
  if (!comparison.outliers.empty()) {
    rows.push_back({"Baseline", StrCat("Left out, as far from the other runs: ",
                                       ListSome(comparison.outliers, 4), ".")});
  }
  if (!is_last) return;
  for (const Mismatch& difference : result.set_up_differences)
    rows.push_back({"Set-up", StrCat("Note that ", difference.cause, ".")});
}

std::string DescribeDoubt(const ComparedRun& run, const WindowDoubt& doubt) {
  if (doubt.kind == WindowDoubt::Kind::kUncountableWork) {
    return StrCat("Many kernels of ", run.name,
                  " now run more or less often than the others, so the windows do not show how "
                  "many iterations they hold. Record whole runs, or mark their steps");
  }
  if (doubt.kind == WindowDoubt::Kind::kTooShort) {
    return StrCat("Slower kernels add ", Percent(doubt.slowdown_percent), " to the time of ",
                  run.name,
                  ", but the windows are too short to show whether the job is slower. Record "
                  "longer ones, or mark their steps");
  }
  return StrCat(run.name, " did ", Percent(doubt.less_work_percent),
                " less work than the baseline in about the same time. If the runs are windows that "
                "the clock cut from longer ones, it is ",
                Percent(doubt.slowdown_percent), " slower: add --windowed to judge them so");
}

std::string ReasonForOutcome(const CheckResult& check, const Thresholds& thresholds) {
  if (check.mismatch) {
    return StrCat("The runs cannot be compared, since ", check.mismatch->cause,
                  check.lone_rank
                      ? absl::StrFormat(". If only rank %1$d was traced, add --rank %1$d "
                                        "to judge that rank alone",
                                        *check.lone_rank)
                      : "");
  }
  const Comparison& comparison = check.compared.comparisons[0];
  const CauseComparison& causes = check.compared.causes[0];
  if (comparison.change.verdict == Verdict::kSlower || causes.slower_only_on_host) {
    const CauseChange* grown = causes.grown();
    return StrCat(causes.slower_only_on_host
                      ? "A " + DescribeLongerStep(causes)
                      : StrCat("The job is ", Percent(comparison.change.percent), " slower"),
                  ", and --max-slowdown allows ", Percent(thresholds.job_percent),
                  grown == nullptr ? ""
                                   : StrCat(". The cause that grew most is ",
                                            kStepCauseNames[static_cast<size_t>(grown->cause)]));
  }
  if (check.failed_kernels.empty())
    return comparison.doubt ? DescribeDoubt(*comparison.run, *comparison.doubt) : "";
  std::vector<std::string> kernels;
  kernels.reserve(check.failed_kernels.size());
  for (const KernelChange* kernel : check.failed_kernels) {
    kernels.push_back(StrCat(AbbreviatedKernelName(kernel->name), " (",
                             SignedPercent(kernel->change.percent), ")"));
  }
  return StrCat("Slower than the ", Percent(thresholds.kernel_percent),
                " that --max-kernel-slowdown allows: ", ListSome(kernels, 3));
}

}  // namespace purlin
