#include "analysis/compare/lead.h"

#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "commands/sentences.h"

namespace purlin {
namespace {

constexpr size_t kMaxKernels = 3;
constexpr size_t kMaxClues = 3;
// Below this share of busy time, the elapsed time says little about the kernels.
constexpr double kMostlyIdle = 0.25;
// A kernel is worth a sentence if it moves the busy time by this share.
constexpr double kWorthSaying = 0.005;

std::string Moved(double percent, std::string_view up = "slower",
                  std::string_view down = "faster") {
  return StrCat(Percent(std::abs(percent)), " ", percent > 0 ? up : down);
}

std::string FromTo(double before, double after) {
  return StrCat(HumanDuration(before), " → ", HumanDuration(after));
}

std::string SignedDuration(double nanoseconds) {
  return StrCat(nanoseconds < 0 ? "−" : "+", HumanDuration(std::abs(nanoseconds)));
}

double BusyPercent(const Comparison& comparison) {
  return 100 * (comparison.run->times.busy() / std::max(1.0, comparison.before.busy()) - 1);
}

bool MostlyIdle(const Comparison& comparison) {
  return comparison.before.busy() < kMostlyIdle * comparison.before.elapsed() &&
         comparison.run->times.busy() < kMostlyIdle * comparison.run->times.elapsed();
}

std::string Elapsed(const Comparison& comparison) {
  const ComparedRun& run = *comparison.run;
  const Change& change = comparison.change;
  return StrCat(
      run.conditions.under_counters ? "kernel time under counters" : "elapsed GPU time",
      run.by_steps ? " per step "
      : run.rate   ? " for the same work "
                   : " ",
      FromTo(comparison.before.elapsed(), run.times.elapsed()), " (", SignedPercent(change.percent),
      comparison.knows_noise()
          ? StrCat("; 99% interval ", SignedPercent(change.low), " to ", SignedPercent(change.high))
          : "",
      ")");
}

std::vector<Finding> Headline(const Comparison& comparison, const std::string& baseline,
                              const Thresholds& thresholds) {
  const ComparedRun& run = *comparison.run;
  const bool same = comparison.change.verdict == Verdict::kSame;
  if (comparison.in_doubt)
    return {{"As recorded",
             StrCat("From ", baseline, " to ", run.name, ": ", Elapsed(comparison), ".")}};
  if (MostlyIdle(comparison)) {
    const double busy = BusyPercent(comparison);
    const bool kernels_same = std::abs(busy) <= thresholds.job_percent;
    const double idle_share = (run.times.idle - comparison.before.idle) / comparison.added();
    return {{kernels_same ? "Kernels unchanged"
             : busy > 0   ? "Kernels slower"
                          : "Kernels faster",
             StrCat("The GPU's busy time in ", run.name, " is ",
                    kernels_same ? "about that of " : Moved(busy, "more than in ", "less than in "),
                    baseline, ": ", FromTo(comparison.before.busy(), run.times.busy()), " (",
                    SignedPercent(busy), ").")},
            {"Mostly idle",
             StrCat("The GPU is idle for ", Percent(100 * run.times.idle / run.times.elapsed()),
                    " of the run, so the ", Elapsed(comparison), " measures the host",
                    !same && idle_share > 0.5 ? ", and that is where it changed." : ".")}};
  }
  if (same && std::abs(comparison.change.percent) > thresholds.job_percent && run.rate &&
      std::abs(std::log1p(comparison.change.percent / 100)) <= run.rate->edge_error) {
    return {{"Too short to tell",
             StrCat("Where the windows begin and end can move the result by ",
                    Percent(100 * std::expm1(run.rate->edge_error)), ", which is more than ",
                    run.name, " differs from ", baseline, ": ", Elapsed(comparison),
                    ". Longer windows or marked steps would tell.")}};
  }
  if (same && std::abs(comparison.change.percent) > thresholds.job_percent) {
    return {{"Too noisy to tell", StrCat("The runs of ", baseline, " vary too much to say that ",
                                         run.name, " differs: ", Elapsed(comparison), ".")}};
  }
  if (same)
    return {{"No change", StrCat(run.name, " is as fast as ", baseline, ", within ",
                                 comparison.knows_noise() ? "noise or " : "", "the threshold of ",
                                 Percent(thresholds.job_percent), ": ", Elapsed(comparison), ".")}};
  return {{comparison.change.percent > 0 ? "Slower" : "Faster",
           StrCat(run.name, " takes ", Moved(comparison.change.percent, "longer", "less time"),
                  " than ", baseline, ": ", Elapsed(comparison), ".")}};
}

std::string PartsThatMatter(const Comparison& comparison) {
  auto parts = comparison.breakdown;
  std::ranges::stable_sort(parts, {}, [](const auto& part) { return -std::abs(part.second); });
  std::vector<std::string> words;
  for (const auto& [part, added] : parts) {
    if (std::abs(added) < 0.1 * std::abs(comparison.added())) break;
    words.push_back(StrCat(part, " ", SignedDuration(added)));
  }
  return StrCat("Of the ", SignedDuration(comparison.added()), ": ", Join(words, ", "), ".");
}

std::string DescribeKernel(const KernelChange& kernel, const Thresholds& thresholds) {
  const std::string name = AbbreviatedKernelName(kernel.name);
  if (kernel.change.verdict == Verdict::kNew)
    return StrCat(name, " is new, and takes ", HumanDuration(kernel.after.total), ".");
  if (kernel.change.verdict == Verdict::kGone)
    return StrCat(name, " is gone; it took ", HumanDuration(kernel.before.total), ".");
  const std::string subject = kernel.was.empty() ? name
                                                 : StrCat(name, ", which replaces ",
                                                          AbbreviatedKernelName(kernel.was), ",");
  const bool recounted = kernel.recounted();
  const std::string count = absl::StrFormat("runs %.4g times instead of %.4g",
                                            kernel.after.launches, kernel.before.launches);
  if (kernel.change.verdict == Verdict::kSame && recounted)
    return StrCat(subject, " ", count, " (", SignedDuration(kernel.added()), ").");
  const std::string evidence =
      kernel.evidence ? kernel.evidence->Describe(kernel.change.percent, kMaxClues) : "";
  if (kernel.change.verdict == Verdict::kSame) {
    const bool close = std::abs(kernel.change.percent) <= thresholds.kernel_percent;
    return StrCat(subject,
                  close ? " takes the same time (" : " differs in time by no more than noise (",
                  SignedPercent(kernel.change.percent), ") although it changed: ", evidence, ".");
  }
  return StrCat(subject, " takes ", Moved(kernel.change.percent, "longer", "less time"),
                " per launch (", FromTo(kernel.before.per_launch, kernel.after.per_launch), ")",
                recounted ? ", and " + count : "", evidence.empty() ? "" : ": ", evidence, ".");
}

void AddKernels(const Comparison& comparison, const Thresholds& thresholds,
                std::vector<Finding>& lead) {
  const double worth = kWorthSaying * comparison.before.busy();
  std::vector<const KernelChange*> named;
  int64_t slight = 0;
  for (const KernelChange& kernel : comparison.kernels) {
    const Verdict verdict = kernel.change.verdict;
    const bool timed = verdict == Verdict::kSlower || verdict == Verdict::kFaster;
    const double by_count =
        comparison.run->rate && !kernel.recounted()
            ? 0
            : std::abs(kernel.after.launches - kernel.before.launches) * kernel.before.per_launch;
    const bool rebuilt = kernel.evidence && !kernel.evidence->clues.empty() &&
                         kernel.evidence->clues[0].weight > 0.5;
    const bool certain =
        timed && (comparison.knows_noise() ||
                  (kernel.after.samples >= 20 && std::abs(kernel.change.percent) > 15));
    if (verdict == Verdict::kSame ? kernel.excuse.empty() && (by_count > 2 * worth || rebuilt)
                                  : certain || std::abs(kernel.added()) > worth) {
      named.push_back(&kernel);
    } else if (verdict != Verdict::kSame) {
      ++slight;
    }
  }
  std::ranges::stable_sort(named, {},
                           [](const KernelChange* kernel) { return -std::abs(kernel->added()); });
  for (const KernelChange* kernel : std::span(named).first(std::min(named.size(), kMaxKernels)))
    lead.push_back({"Kernel", DescribeKernel(*kernel, thresholds)});
  if (named.size() > kMaxKernels) {
    lead.push_back(
        {"Others", StrCat(Counted(std::ssize(named) - static_cast<int64_t>(kMaxKernels) + slight,
                                  "more kernel"),
                          " changed, each by less time.")});
  } else if (named.empty()) {
    const auto top = std::ranges::max_element(
        comparison.kernels, {}, [](const auto& kernel) { return kernel.after.total; });
    if (top == comparison.kernels.end() || std::isnan(top->change.percent)) return;
    lead.push_back(
        {"Kernels",
         StrCat(slight == 0 ? "No kernel changed" : "No kernel that matters changed",
                comparison.slow_ranks.empty() ? "" : " on the other ranks", "; the costliest, ",
                AbbreviatedKernelName(top->name), ", moved by ", SignedPercent(top->change.percent),
                top->excuse.empty() ? "" : StrCat(" (", top->excuse, ")"), ".")});
  }
}

void AddRate(const ComparedRun& run, std::vector<Finding>& lead) {
  const ComparedRun::Rate& rate = *run.rate;
  lead.push_back(
      {"Windows",
       StrCat("A window's length says nothing about its speed, so times and launches are scaled to "
              "the work in ",
              rate.reference, ". ", run.name, " did ", Percent(100 * rate.work_ratio),
              " of that work in ", HumanDuration(rate.length), ".")});
}

}  // namespace

std::vector<Finding> LeadOf(const Comparison& comparison, const std::string& baseline,
                            const Thresholds& thresholds) {
  std::vector<Finding> lead = Headline(comparison, baseline, thresholds);
  if (comparison.change.verdict != Verdict::kSame && !MostlyIdle(comparison) &&
      !comparison.in_doubt)
    lead.push_back({"Where", PartsThatMatter(comparison)});
  if (!comparison.slow_ranks.empty()) {
    std::vector<std::string> ranks;
    ranks.reserve(comparison.slow_ranks.size());
    for (const SlowRank& rank : comparison.slow_ranks) {
      ranks.push_back(StrCat("rank ", rank.rank, rank.host.empty() ? "" : " on ", rank.host, " (",
                             SignedPercent(rank.percent), ")"));
    }
    lead.push_back(
        {"Ranks", StrCat("Against the baseline, kernels did worse on ", ListSome(ranks, 4),
                         " than on the others. `purlin ranks` says why.")});
  }
  AddKernels(comparison, thresholds, lead);
  if (comparison.run->rate) AddRate(*comparison.run, lead);
  if (!comparison.knows_noise()) {
    lead.push_back(
        {"Noise",
         StrCat("Unknown, with ",
                Counted(static_cast<int64_t>(comparison.baseline_runs), "baseline run"),
                ": the verdict rests on the threshold alone (", Percent(thresholds.job_percent),
                " for the job, ", Percent(thresholds.kernel_percent),
                " for a kernel). Three or more runs measure it.")});
  }
  if (!comparison.outliers.empty())
    lead.push_back({"Baseline", StrCat("Left out, as far from the other runs: ",
                                       ListSome(comparison.outliers, 4), ".")});
  return lead;
}

}  // namespace purlin
