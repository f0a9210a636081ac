#include "analysis/compare/comparison.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/compare/attribution.h"
#include "analysis/compare/change_points.h"
#include "analysis/compare/noise.h"
#include "analysis/compare/renames.h"
#include "analysis/compare/work_rate.h"
#include "base/statistics.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

using Kernels = std::map<std::string_view, RunKernel>;

// With noise unknown, a kernel that ran only a few times, or changed by less than launches jitter,
// is named only if it moves the total of all kernels by this share, or its own time by this factor.
constexpr double kJitterNs = 600;
constexpr int64_t kFewLaunches = 4;
constexpr double kMaterialShare = 0.005;
constexpr double kPlainFactor = 2;
// Kernels with this share of the time get their evidence even if their time is the same.
constexpr double kMajorShare = 0.1;
constexpr size_t kMaxWithEvidence = 500;

double PercentOf(double log_ratio) { return 100 * std::expm1(log_ratio); }

// `margin` is NaN if noise is unknown.
Change Judge(double log_ratio, double margin, double min_percent) {
  Change change = {Verdict::kSame, PercentOf(log_ratio), PercentOf(log_ratio - margin),
                   PercentOf(log_ratio + margin)};
  if (std::abs(change.percent) > min_percent && !(std::abs(log_ratio) <= margin)) {
    change.verdict = log_ratio > 0 ? Verdict::kSlower : Verdict::kFaster;
  }
  return change;
}

struct Baseline {
  std::vector<const ComparedRun*> runs;
  Kernels mean;
  std::map<std::string_view, std::vector<double>>
      logs;  // of the time per launch, in the runs that have it
};

void AverageKernels(Baseline& baseline) {
  const auto count = static_cast<double>(baseline.runs.size());
  for (const ComparedRun* run : baseline.runs) {
    for (const auto& [name, kernel] : run->kernels) {
      RunKernel& mean = baseline.mean[name];
      mean = {mean.launches + kernel.launches / count,
              mean.total + kernel.total / count,
              0,
              kernel.samples,
              kernel.summary,
              kernel.job,
              kernel.absence};
      baseline.logs[name].push_back(LogOf(kernel.per_launch));
    }
  }
}

std::vector<KernelChange> PairKernels(const Baseline& baseline, const ComparedRun& run) {
  const std::map<std::string_view, Rename> renames = FindRenames(baseline.mean, run.kernels);
  std::set<std::string_view> used;
  for (const auto& [name, rename] : renames) used.insert(rename.old_name);
  std::vector<KernelChange> changes;
  for (const auto& [name, kernel] : run.kernels) {
    KernelChange& change = changes.emplace_back(KernelChange{.name = name, .after = kernel});
    if (const auto rename = renames.find(name); rename != renames.end()) {
      change.was = rename->second.old_name;
      change.paired_by = rename->second.paired_by;
      change.before = baseline.mean.at(change.was);
    } else if (baseline.mean.contains(name) && used.insert(name).second) {
      change.before = baseline.mean.at(name);
    } else {
      change.change.verdict = Verdict::kNew;
    }
  }
  for (const auto& [name, kernel] : baseline.mean) {
    if (used.contains(name)) continue;
    KernelChange& change = changes.emplace_back(KernelChange{.name = name, .before = kernel});
    change.before.per_launch = std::exp(Median(baseline.logs.at(name)));
    if (2 * baseline.logs.at(name).size() > baseline.runs.size()) {
      change.change.verdict = Verdict::kGone;
    } else {
      change.excuse = "most runs of the baseline lack it too";
    }
  }
  return changes;
}

// A window lacks a rare kernel by chance.
void AttributeToWindowEdges(const ComparedRun& baseline, Comparison& comparison) {
  if (!comparison.run->rate || !baseline.rate) return;
  const double before = baseline.rate->length;
  const double after = comparison.run->rate->length;
  for (KernelChange& kernel : comparison.kernels) {
    const Verdict verdict = kernel.change.verdict;
    if ((verdict == Verdict::kNew && MayBeMissed(kernel.after.absence, after, before)) ||
        (verdict == Verdict::kGone && MayBeMissed(kernel.before.absence, before, after))) {
      kernel.excuse = "it runs too rarely to be in every window";
      kernel.change.verdict = Verdict::kSame;
    }
  }
}

bool TooSlight(const KernelChange& kernel, double log_ratio, double all_kernels) {
  const double gap = std::abs(kernel.after.per_launch - kernel.before.per_launch);
  const bool jittery =
      std::min(kernel.before.samples, kernel.after.samples) < kFewLaunches || gap < kJitterNs;
  return jittery && std::abs(log_ratio) < std::log(kPlainFactor) &&
         gap * kernel.after.launches < kMaterialShare * all_kernels;
}

// Returns the variance that the kernels' noise alone gives the whole.
double JudgeKernels(const Baseline& baseline, const Thresholds& thresholds,
                    Comparison& comparison) {
  std::vector<KernelChange*> paired;
  std::vector<const std::vector<double>*> logs;
  std::vector<double> launches;
  std::vector<double> deviations;
  for (KernelChange& kernel : comparison.kernels) {
    if (kernel.before.launches == 0 || kernel.after.launches == 0) continue;
    paired.push_back(&kernel);
    logs.push_back(&baseline.logs.at(kernel.was.empty() ? kernel.name : kernel.was));
    launches.push_back(static_cast<double>(kernel.before.samples));
    deviations.push_back(RobustDeviation(*logs.back()));
  }
  const double usual = Median(deviations);
  std::vector<Spread> spreads(paired.size());
  for (size_t i = 0; i < paired.size(); ++i) spreads[i] = SpreadOf(*logs[i], usual);
  PoolNoise(spreads, launches);

  double variance = 0;
  for (size_t i = 0; i < paired.size(); ++i) {
    KernelChange& kernel = *paired[i];
    kernel.before.per_launch = std::exp(spreads[i].mean);
    const double log_ratio = LogOf(kernel.after.per_launch) - spreads[i].mean;
    if (comparison.knows_noise() && spreads[i].degrees >= 2) {
      // Half the allowance, since the pooled noise is itself only an estimate.
      const double chance = kFalseAlarm / 2 / static_cast<double>(paired.size());
      kernel.change = Judge(log_ratio, Margin(spreads[i], 1, chance), kMinKernelPercent);
      variance += spreads[i].variance *
                  std::pow(kernel.before.total / std::max(1.0, comparison.before.elapsed()), 2);
    } else {
      kernel.change = Judge(log_ratio, kNullDouble, thresholds.kernel_percent);
      if (TooSlight(kernel, log_ratio, comparison.before.busy()))
        kernel.change.verdict = Verdict::kSame;
    }
  }
  return variance;
}

void SplitChange(Comparison& comparison) {
  double slower = 0;
  double more = 0;
  double added = 0;
  double vanished = 0;
  for (const KernelChange& kernel : comparison.kernels) {
    // Their time counts only as far as it is exposed.
    if (WorkOfKernel(kernel.name) != KernelWork::kCompute || kernel.refiled) continue;
    if (kernel.before.launches == 0) {
      added += kernel.after.total;
    } else if (kernel.after.launches == 0) {
      vanished -= kernel.before.total;
    } else {
      const double at_old_speed =
          kernel.after.launches * kernel.before.total / kernel.before.launches;
      slower += kernel.after.total - at_old_speed;
      more += at_old_speed - kernel.before.total;
    }
  }
  RunTimes change = comparison.run->times;
  change.Add(comparison.before, -1);
  const auto add = [&](double nanoseconds, std::string_view name, std::string_view if_saved = "") {
    // What rounding leaves over is no finding.
    if (std::abs(nanoseconds) < 1e-12 * comparison.before.elapsed()) nanoseconds = 0;
    comparison.breakdown.emplace_back(nanoseconds < 0 && !if_saved.empty() ? if_saved : name,
                                      nanoseconds);
  };
  add(slower, "slower launches", "faster launches");
  add(more, "more launches", "fewer launches");
  add(added, "new kernels");
  add(vanished, "vanished kernels");
  add(change.compute - slower - more - added - vanished, "less overlap", "more overlap");
  add(change.exposed_communication, "exposed communication");
  add(change.exposed_copy, "exposed copies");
  add(change.idle, "idle");
}

}  // namespace

std::string_view NameOf(Verdict verdict) {
  constexpr std::array kNames = {"slower", "faster", "new", "gone", "same"};
  return kNames[static_cast<size_t>(verdict)];
}

bool KernelChange::recounted() const {
  constexpr double kMinShare = 0.02;
  return std::abs(after.launches - before.launches) > kMinShare * before.launches &&
         !(std::abs(std::log(after.launches / before.launches)) <= after.count_error);
}

double Comparison::PercentFromChangedKernels() const {
  double added = 0;
  for (const KernelChange& kernel : kernels) {
    const Verdict verdict = kernel.change.verdict;
    if ((verdict == Verdict::kSlower || verdict == Verdict::kFaster) &&
        WorkOfKernel(kernel.name) == KernelWork::kCompute)
      added += (kernel.after.per_launch - kernel.before.per_launch) * kernel.after.launches;
  }
  return 100 * added / before.elapsed();
}

Comparison Compare(std::span<const ComparedRun> runs, const ComparedRun& run,
                   const Thresholds& thresholds, bool is_series) {
  std::vector<double> elapsed(runs.size());
  std::ranges::transform(runs, elapsed.begin(),
                         [](const ComparedRun& each) { return LogOf(each.times.elapsed()); });
  // A run that is off by less than the threshold is no outlier, however steady the others are.
  const double least = std::max(thresholds.job_percent, 2.0) / 100;
  const Level normal = is_series ? NormalLevel(elapsed, least) : Level{0, runs.size()};
  Spread whole = SpreadOf(normal.Of(elapsed), least / 2);
  Comparison comparison = {.run = &run, .baseline_runs = static_cast<size_t>(whole.runs)};
  Baseline baseline;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (i < normal.begin || i >= normal.end ||
        std::ranges::count(whole.outliers, i - normal.begin) > 0) {
      comparison.outliers.push_back(runs[i].name);
      continue;
    }
    baseline.runs.push_back(&runs[i]);
    comparison.before.Add(runs[i].times, 1.0 / whole.runs);
  }
  AverageKernels(baseline);
  comparison.kernels = PairKernels(baseline, run);
  // A few runs can agree by chance, but the whole is no steadier than its kernels allow.
  const double from_kernels = JudgeKernels(baseline, thresholds, comparison);
  whole.variance = std::max(whole.variance, from_kernels);
  whole.degrees += from_kernels > 0 ? 2 : 0;
  const double log_ratio = LogOf(run.times.elapsed()) - LogOf(comparison.before.elapsed());
  const double edge_error = run.rate ? run.rate->edge_error : 0;
  const double noise = comparison.knows_noise() ? Margin(whole, 1, kFalseAlarm) : kNullDouble;
  comparison.change = Judge(log_ratio, std::hypot(noise, edge_error), thresholds.job_percent);
  if (std::abs(log_ratio) <= edge_error) comparison.change.verdict = Verdict::kSame;
  AttributeToWindowEdges(*baseline.runs.back(), comparison);
  AttributeToTracerFiling(comparison);
  AttributeToLostRecords(baseline.runs, comparison);
  AttributeToSlowRanks(baseline.runs, comparison);
  AttributeToMovedWork(comparison);
  AttributeToRegrouping(comparison);
  SplitChange(comparison);

  std::ranges::stable_sort(comparison.kernels, {}, [](const KernelChange& kernel) {
    return std::pair(kernel.change.verdict == Verdict::kSame, -std::abs(kernel.added()));
  });
  size_t explained = 0;
  for (KernelChange& kernel : comparison.kernels) {
    const bool major = kernel.after.total >= kMajorShare * run.times.busy();
    const bool changed = kernel.change.verdict != Verdict::kSame && ++explained <= kMaxWithEvidence;
    if ((major || changed) && kernel.before.launches > 0 && kernel.after.launches > 0)
      kernel.evidence = EvidenceOf(kernel.before, kernel.after);
  }
  return comparison;
}

}  // namespace purlin
