#include "analysis/compare/attribution.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/compare/noise.h"
#include "base/statistics.h"
#include "base/strings.h"
#include "gpu/kernel_names.h"
#include "shard/summary_keys.h"

namespace purlin {
namespace {

// A cause explains a change if less than this share of it is left without the cause.
constexpr double kLeftOver = 1.0 / 3;
constexpr double kSlowRankLog = 0.05;
constexpr size_t kMinRanks = 3;

bool Moved(const KernelChange& kernel) {
  return kernel.change.verdict == Verdict::kSlower || kernel.change.verdict == Verdict::kFaster;
}

struct Tally {
  double time = 0;
  double launches = 0;
};
using ByKernel = absl::flat_hash_map<uint32_t, Tally>;

void AddRanks(const ComparedRun& run, std::map<int, ByKernel>& ranks) {
  for (const pb::RankRow& rank : run.source->jobs(0).summary().ranks()) {
    const pb::RankShapes& shapes = rank.shapes();
    ByKernel& kernels = ranks[rank.rank()];
    for (int i = 0; i < shapes.kernels_size(); ++i) {
      Tally& tally = kernels[shapes.kernels(i)];
      tally.launches += static_cast<double>(shapes.counts(i));
      tally.time += static_cast<double>(shapes.counts(i)) * shapes.median_ns(i);
    }
  }
}

std::string RanksNamed(std::vector<int64_t> ranks) {
  std::ranges::sort(ranks);
  return StrCat(ranks.size() == 1 ? "rank " : "ranks ", ListRanges(ranks));
}

// `ratios` pairs each rank's logarithm of after to before with its number.
void AttributeToFewRanks(std::vector<std::pair<double, int>> ratios, KernelChange& kernel) {
  if (ratios.size() < kMinRanks || !Moved(kernel)) return;
  const double sign = kernel.change.percent > 0 ? 1 : -1;
  std::ranges::sort(ratios, {}, [&](const auto& entry) { return -sign * entry.first; });
  const size_t few = std::max<size_t>(1, ratios.size() / 8);
  double rest = 0;
  for (const auto& [ratio, rank] : std::span(ratios).subspan(few))
    rest += sign * ratio / static_cast<double>(ratios.size() - few);
  const double whole = std::abs(std::log1p(kernel.change.percent / 100));
  // With noise known, it is enough that the others stay well within it.
  const double margin =
      std::log1p(kernel.change.high / 100) - std::log1p(kernel.change.percent / 100);
  const double worst = sign * ratios[0].first;
  if ((rest > kLeftOver * whole && !(rest < margin * 0.6)) ||
      worst - rest < 2 * whole * (1 - kLeftOver))
    return;
  std::vector<int64_t> ranks;
  for (const auto& [ratio, rank] : std::span(ratios).first(few)) {
    if (sign * ratio > worst / 2) ranks.push_back(rank);
  }
  kernel.excuse = StrCat(NameOf(kernel.change.verdict), " only on ", RanksNamed(ranks));
  kernel.change.verdict = Verdict::kSame;
}

using Use = std::pair<std::string_view, std::string_view>;

void AddUses(const RunKernel& kernel, double sign, std::map<Use, double>& added) {
  if (kernel.summary == nullptr || kernel.summary->total_ns() == 0) return;
  for (const pb::OperatorUse& use : kernel.summary->operators()) {
    added[{use.name(), use.shape()}] += sign * kernel.per_launch * kernel.launches *
                                        static_cast<double>(use.total_ns()) /
                                        static_cast<double>(kernel.summary->total_ns());
  }
}

}  // namespace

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
    const uint32_t old_key = kernel.was.empty() ? new_key : KernelKey(kernel.was);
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
  const double least = std::max(kSlowRankLog, 5 * RobustDeviation(logs));
  for (const pb::RankRow& rank : comparison.run->source->jobs(0).summary().ranks()) {
    const auto total = totals.find(rank.rank());
    if (total == totals.end()) continue;
    const double excess = std::log(total->second.second / total->second.first) - usual;
    if (excess > least)
      comparison.slow_ranks.push_back({rank.rank(), rank.host(), 100 * std::expm1(excess)});
  }
  std::ranges::stable_sort(comparison.slow_ranks, std::greater(), &SlowRank::percent);
}

void AttributeToTracerFiling(Comparison& comparison) {
  // A fill is computing however it is filed, so one that really came or went moves that time too.
  double from_fills = 0;
  double beyond_others = comparison.run->times.compute - comparison.before.compute;
  std::vector<KernelChange*> suspects;
  for (KernelChange& kernel : comparison.kernels) {
    const bool suspect = kernel.recounted() && IsCopyOrFill(kernel.name);
    if (suspect) suspects.push_back(&kernel);
    if (WorkOfKernel(kernel.name) != KernelWork::kCompute) continue;
    from_fills += suspect ? kernel.added() : 0;
    beyond_others -= suspect ? 0 : kernel.added();
  }
  const bool fills_changed = std::abs(beyond_others - from_fills) < std::abs(beyond_others);
  for (KernelChange* kernel : suspects) {
    const bool is_copy = WorkOfKernel(kernel->name) == KernelWork::kCopy;
    if (!is_copy && fills_changed) continue;
    kernel->refiled = true;
    kernel->excuse =
        is_copy ? "a copy counts among exposed copies, whether or not it is filed as a kernel"
                : "the other run has the same fills, but not filed as kernels";
    kernel->change.verdict = Verdict::kSame;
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
        (verdict == Verdict::kNew && lost_before && could_hide(*baseline.back(), kernel.after))) {
      kernel.excuse = "the tracer may have lost its records";
      kernel.change.verdict = Verdict::kSame;
    }
  }
}

bool IsRegrouping(double time_log, double count_log) {
  // An iterative solver's launches vary by less than this from run to run.
  constexpr double kMinFactor = 1.4;
  return std::abs(count_log) > std::log(kMinFactor) &&
         std::abs(time_log + count_log) < kLeftOver * std::abs(time_log);
}

void AttributeToRegrouping(Comparison& comparison) {
  const auto count_log = [](const KernelChange& kernel) {
    return std::log(kernel.after.launches / kernel.before.launches);
  };
  std::vector<double> counts;
  for (const KernelChange& kernel : comparison.kernels) {
    if (kernel.before.launches > 0 && kernel.after.launches > 0)
      counts.push_back(count_log(kernel));
  }
  const double usual = UsualCountChange(std::move(counts));
  for (KernelChange& kernel : comparison.kernels) {
    if (!Moved(kernel) ||
        !IsRegrouping(std::log1p(kernel.change.percent / 100), count_log(kernel) - usual))
      continue;
    kernel.excuse = kernel.change.percent > 0 ? "its work is in fewer launches"
                                              : "its work is in more launches";
    kernel.change.verdict = Verdict::kSame;
  }
}

double UsualCountChange(std::vector<double> count_logs) {
  return count_logs.empty() ? 0 : Median(std::move(count_logs));
}

void AttributeToMovedWork(Comparison& comparison) {
  // Only kernels that came, went, or are launched more or less often can have handed work over.
  std::map<Use, double> handed;
  for (const KernelChange& kernel : comparison.kernels) {
    if (std::abs(kernel.after.launches - kernel.before.launches) <= 0.01 * kernel.before.launches)
      continue;
    AddUses(kernel.after, 1, handed);
    AddUses(kernel.before, -1, handed);
  }
  for (KernelChange& kernel : comparison.kernels) {
    if (!Moved(kernel)) continue;
    std::map<Use, double> own;
    AddUses(kernel.after, 1, own);
    AddUses(kernel.before, -1, own);
    const bool counted =
        std::abs(kernel.after.launches - kernel.before.launches) > 0.01 * kernel.before.launches;
    double together = 0;
    double alone = 0;
    for (const auto& [use, added] : own) {
      alone += added;
      together += (handed.contains(use) ? handed.at(use) : 0) + (counted ? 0 : added);
    }
    const double apparent =
        (kernel.after.per_launch - kernel.before.per_launch) * kernel.after.launches;
    if (own.empty() || together / apparent > kLeftOver ||
        std::abs(together - alone) < kLeftOver * std::abs(apparent))
      continue;
    kernel.excuse = StrCat("work moved between kernels of ", own.begin()->first.first);
    kernel.change.verdict = Verdict::kSame;
  }
}

}  // namespace purlin
