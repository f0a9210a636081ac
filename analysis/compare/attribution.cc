#include "analysis/compare/attribution.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "analysis/compare/noise.h"
#include "analysis/compare/work_rate.h"
#include "base/statistics.h"
#include "gpu/kernel_names.h"
#include "shard/summary_keys.h"

namespace purlin {
namespace {

// The values of all these thresholds are judgement.
// A cause explains a change if less than this share of it is left without the cause.
constexpr double kLeftOver = 1.0 / 3;
// With fewer ranks than this, no majority shows what is usual.
constexpr size_t kMinRanks = 3;
// At most one rank in this many is "a few": the GPUs of one node in eight, or one GPU in each.
constexpr size_t kFewRanksOneIn = 8;
// With noise known, the other ranks count as unchanged within this share of the kernel's interval.
constexpr double kWellWithinNoise = 0.6;
// A rank is named as slow only beyond both 5% and five deviations of the ranks' scatter, so that a
// thousand healthy ranks give none.
constexpr double kSlowRankLog = 0.05;
constexpr double kSlowRankDeviations = 5;

void Attribute(KernelChange& kernel, Attribution attribution) {
  kernel.attribution = std::move(attribution);
  kernel.change.verdict = Verdict::kSame;
}

struct KernelTime {
  double time = 0;
  double launches = 0;
};
using ByKernel = absl::flat_hash_map<uint32_t, KernelTime>;

void AddRanks(const ComparedRun& run, std::map<int, ByKernel>& ranks) {
  for (const pb::RankRow& rank : run.source->jobs(0).summary().ranks()) {
    const pb::RankShapes& shapes = rank.shapes();
    ByKernel& kernels = ranks[rank.rank()];
    for (int i = 0; i < shapes.kernels_size(); ++i) {
      KernelTime& sum = kernels[shapes.kernels(i)];
      sum.launches += static_cast<double>(shapes.counts(i));
      sum.time += static_cast<double>(shapes.counts(i)) * shapes.median_ns(i);
    }
  }
}

// `ratios` pairs each rank's logarithm of after to before with its number.
void AttributeToFewRanks(std::vector<std::pair<double, int>> ratios, KernelChange& kernel) {
  if (ratios.size() < kMinRanks || !kernel.change.is_slower_or_faster()) return;
  const double sign = kernel.change.percent > 0 ? 1 : -1;
  std::ranges::sort(ratios, {}, [&](const auto& entry) { return -sign * entry.first; });
  const size_t few = std::max<size_t>(1, ratios.size() / kFewRanksOneIn);
  double rest = 0;
  for (const auto& [ratio, rank] : std::span(ratios).subspan(few))
    rest += sign * ratio / static_cast<double>(ratios.size() - few);
  const double whole = std::abs(std::log1p(kernel.change.percent / 100));
  const double margin =
      std::log1p(kernel.change.high / 100) - std::log1p(kernel.change.percent / 100);
  const double worst = sign * ratios[0].first;
  // The other ranks must be about unchanged, and the worst must stand clear of them.
  if ((rest > kLeftOver * whole && !(rest < margin * kWellWithinNoise)) ||
      worst - rest < 2 * whole * (1 - kLeftOver))
    return;
  std::vector<int64_t> ranks;
  for (const auto& [ratio, rank] : std::span(ratios).first(few)) {
    if (sign * ratio > worst / 2) ranks.push_back(rank);
  }
  std::ranges::sort(ranks);
  Attribute(kernel, {Attribution::Cause::kFewRanks, std::move(ranks)});
}

using OperatorAndShape = std::pair<std::string_view, std::string_view>;

// Spreads the kernel's time over the operators that launched it, and adds that with `sign`.
void AddUses(const RunKernel& kernel, double sign, std::map<OperatorAndShape, double>& added) {
  if (kernel.summary == nullptr || kernel.summary->total_ns() == 0) return;
  for (const pb::OperatorUse& use : kernel.summary->operators()) {
    added[{use.name(), use.shape()}] += sign * kernel.per_launch * kernel.launches *
                                        static_cast<double>(use.total_ns()) /
                                        static_cast<double>(kernel.summary->total_ns());
  }
}

void AttributeToSlowRanks(std::span<const ComparedRun* const> baseline, Comparison& comparison) {
  const auto is_bundle = [](const ComparedRun* run) { return run->source->jobs_size() != 1; };
  if (is_bundle(comparison.run) || std::ranges::any_of(baseline, is_bundle)) return;
  std::map<int, ByKernel> before;
  std::map<int, ByKernel> after;
  for (const ComparedRun* run : baseline) AddRanks(*run, before);
  AddRanks(*comparison.run, after);
  if (after.size() < kMinRanks) return;

  std::map<int, std::pair<double, double>> totals;  // each rank's time at its old speed and its new
  for (KernelChange& kernel : comparison.kernels) {
    const uint32_t new_key = KernelKey(kernel.name);
    const uint32_t old_key = KernelKey(kernel.old_name());
    std::vector<std::pair<double, int>> ratios;
    for (const auto& [rank, kernels] : after) {
      const auto now = kernels.find(new_key);
      if (now == kernels.end()) continue;
      const auto old = before[rank].find(old_key);
      if (old == before[rank].end()) continue;
      const double expected = old->second.time / old->second.launches * now->second.launches;
      ratios.emplace_back(std::log(now->second.time / expected), rank);
      totals[rank].first += expected;
      totals[rank].second += now->second.time;
    }
    AttributeToFewRanks(std::move(ratios), kernel);
  }

  std::vector<double> logs;
  logs.reserve(totals.size());
  for (const auto& [rank, total] : totals) logs.push_back(std::log(total.second / total.first));
  const double usual = Median(logs);
  const double min_excess = std::max(kSlowRankLog, kSlowRankDeviations * RobustDeviation(logs));
  for (const pb::RankRow& rank : comparison.run->source->jobs(0).summary().ranks()) {
    const auto total = totals.find(rank.rank());
    if (total == totals.end()) continue;
    const double excess = std::log(total->second.second / total->second.first) - usual;
    if (excess > min_excess)
      comparison.slow_ranks.push_back({rank.rank(), rank.host(), PercentOfLog(excess)});
  }
  std::ranges::stable_sort(comparison.slow_ranks, std::greater(), &SlowRank::percent);
}

// For a copy or fill that is a kernel in one run, and a copy or memset in the other.
void AttributeToTracerFiling(Comparison& comparison) {
  // A fill is computing however it is filed, so one that really came or went moves that time too.
  double from_fills = 0;
  double beyond_others = comparison.run->times.compute - comparison.before.compute;
  std::vector<KernelChange*> suspects;
  for (KernelChange& kernel : comparison.kernels) {
    const bool suspect = kernel.count_changed() && IsCopyOrFill(kernel.name);
    if (suspect) suspects.push_back(&kernel);
    if (WorkOfKernel(kernel.name) != KernelWork::kCompute) continue;
    from_fills += suspect ? kernel.added_ns() : 0;
    beyond_others -= suspect ? 0 : kernel.added_ns();
  }
  const bool fills_changed = std::abs(beyond_others - from_fills) < std::abs(beyond_others);
  for (KernelChange* kernel : suspects) {
    if (WorkOfKernel(kernel->name) == KernelWork::kCopy) {
      Attribute(*kernel, {Attribution::Cause::kCopyFiling});
    } else if (!fills_changed) {
      Attribute(*kernel, {Attribution::Cause::kFillFiling});
    }
  }
}

void AttributeToLostRecords(std::span<const ComparedRun* const> baseline, Comparison& comparison) {
  const auto lost = [](const ComparedRun* run) { return run->lost_launches > 0; };
  const bool lost_before = std::ranges::all_of(baseline, lost);
  const bool lost_after = lost(comparison.run);
  const auto could_hide = [](const ComparedRun& run, const RunKernel& kernel) {
    return run.lost_too_many() || run.lost_launches >= kernel.samples;
  };
  for (KernelChange& kernel : comparison.kernels) {
    const Verdict verdict = kernel.change.verdict;
    if ((verdict == Verdict::kGone && lost_after && could_hide(*comparison.run, kernel.before)) ||
        (verdict == Verdict::kNew && lost_before && could_hide(*baseline.back(), kernel.after)))
      Attribute(kernel, {Attribution::Cause::kLostRecords});
  }
}

// A window lacks a rare kernel by chance.
void AttributeToWindowEdges(const ComparedRun& baseline, Comparison& comparison) {
  if (!comparison.run->rate || !baseline.rate) return;
  const double before = baseline.rate->length;
  const double after = comparison.run->rate->length;
  for (KernelChange& kernel : comparison.kernels) {
    const Verdict verdict = kernel.change.verdict;
    if ((verdict == Verdict::kNew && MayBeMissed(kernel.after.absence, after, before)) ||
        (verdict == Verdict::kGone && MayBeMissed(kernel.before.absence, before, after)))
      Attribute(kernel, {Attribution::Cause::kRareInWindows});
  }
}

void AttributeToRegrouping(Comparison& comparison) {
  const auto count_log = [](const KernelChange& kernel) {
    return std::log(kernel.after.launches / kernel.before.launches);
  };
  std::vector<double> counts;
  for (const KernelChange& kernel : comparison.kernels) {
    if (kernel.is_in_both()) counts.push_back(count_log(kernel));
  }
  const double usual = UsualCountChange(std::move(counts));
  for (KernelChange& kernel : comparison.kernels) {
    if (kernel.change.is_slower_or_faster() &&
        IsRegrouping(std::log1p(kernel.change.percent / 100), count_log(kernel) - usual))
      Attribute(kernel, {Attribution::Cause::kRegrouping});
  }
}

// For a kernel that took over work from other kernels of the same operators and shapes.
void AttributeToMovedWork(Comparison& comparison) {
  // Only kernels that came, went, or are launched more or less often can have moved work over.
  const auto count_differs = [](const KernelChange& kernel) {
    return std::abs(kernel.after.launches - kernel.before.launches) > 0.01 * kernel.before.launches;
  };
  std::map<OperatorAndShape, double> moved;
  for (const KernelChange& kernel : comparison.kernels) {
    if (!count_differs(kernel)) continue;
    AddUses(kernel.after, 1, moved);
    AddUses(kernel.before, -1, moved);
  }
  for (KernelChange& kernel : comparison.kernels) {
    if (!kernel.change.is_slower_or_faster()) continue;
    std::map<OperatorAndShape, double> own;
    AddUses(kernel.after, 1, own);
    AddUses(kernel.before, -1, own);
    double together = 0;
    double alone = 0;
    for (const auto& [use, added] : own) {
      alone += added;
      together += (moved.contains(use) ? moved.at(use) : 0) + (count_differs(kernel) ? 0 : added);
    }
    const double apparent = kernel.slowdown_ns();
    if (own.empty() || together / apparent > kLeftOver ||
        std::abs(together - alone) < kLeftOver * std::abs(apparent))
      continue;
    Attribute(kernel, {Attribution::Cause::kMovedWork, {}, own.begin()->first.first});
  }
}

}  // namespace

void AttributeDifferences(std::span<const ComparedRun* const> baseline, Comparison& comparison) {
  AttributeToWindowEdges(*baseline.back(), comparison);
  AttributeToTracerFiling(comparison);
  AttributeToLostRecords(baseline, comparison);
  AttributeToSlowRanks(baseline, comparison);
  AttributeToMovedWork(comparison);
  AttributeToRegrouping(comparison);
}

bool IsRegrouping(double time_log, double count_log) {
  // Keeps an iterative solver, whose launches vary from run to run, from passing as regrouped.
  // The value is judgement, and lies well below the factor of 2 that fusing two launches gives.
  constexpr double kMinFactor = 1.4;
  return std::abs(count_log) > std::log(kMinFactor) &&
         std::abs(time_log + count_log) < kLeftOver * std::abs(time_log);
}

double UsualCountChange(std::vector<double> count_logs) {
  return count_logs.empty() ? 0 : Median(std::move(count_logs));
}

}  // namespace purlin
