#include "analysis/ranks/stragglers.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <span>
#include <utility>

#include "analysis/compare/noise.h"
#include "analysis/compare/run.h"
#include "analysis/ranks/waiting.h"
#include "base/statistics.h"

namespace purlin {
namespace {

// The thresholds here are judgement. tests/bench/detection_bench.py measures how well they work.
//
// A smaller excess makes no straggler, since healthy GPUs of one model differ by a few percent.
constexpr double kMinExcessPercent = 5;
// A larger one always does, so that many slow ranks cannot hide in the spread that they cause.
constexpr double kMaxExcessPercent = 50;
// The spread of fewer ranks is too uncertain to raise the threshold.
constexpr size_t kMinRanksForSpread = 8;
// The chance, for each cause, that noise alone makes some rank of a job stand out.
constexpr double kFalseStraggler = 0.002;
// Ranks are peers if this share of each one's time is in kernels of the other. The rest allows for
// work that only some ranks do, such as logging.
constexpr double kMinSharedWork = 0.8;
// Bounds the search for a rank's peers where every rank differs.
constexpr size_t kMaxGroups = 256;
// A shape with fewer launches has no median to trust, and may stray only this far from the rank's
// other shapes. That is too little to make a straggler.
constexpr int64_t kFewLaunches = 3;
constexpr double kMaxStrayShare = 0.03;
// Keeps the slowdown finite where the others do nothing but wait.
constexpr double kMaxLostShare = 0.999;

using Shares = std::map<uint32_t, double>;

Shares KernelShares(const pb::RankShapes& shapes) {
  Shares shares;
  double total = 0;
  for (int i = 0; i < shapes.kernels_size(); ++i) {
    const double time = static_cast<double>(shapes.counts(i)) * shapes.median_ns(i);
    shares[shapes.kernels(i)] += time;
    total += time;
  }
  for (auto& [kernel, share] : shares) share /= total;
  return shares;
}

double ShareAlsoIn(const Shares& own, const Shares& other) {
  double shared = 0;
  for (const auto& [kernel, share] : own) shared += other.contains(kernel) ? share : 0;
  return shared;
}

std::vector<std::vector<RankVerdict*>> GroupByWork(std::vector<RankVerdict>& ranks) {
  std::vector<std::vector<RankVerdict*>> groups;
  std::vector<Shares> examples;
  for (RankVerdict& rank : ranks) {
    const pb::RankRow& row = *rank.row;
    const Shares shares = KernelShares(row.shapes());
    size_t group = 0;
    for (; group < std::min(groups.size(), kMaxGroups); ++group) {
      const pb::RankRow& other = *groups[group][0]->row;
      if (other.timing() == row.timing() && other.gpu().gfx() == row.gpu().gfx() &&
          other.gpu().compute_units() == row.gpu().compute_units() &&
          ShareAlsoIn(shares, examples[group]) >= kMinSharedWork &&
          ShareAlsoIn(examples[group], shares) >= kMinSharedWork) {
        break;
      }
    }
    if (group == std::min(groups.size(), kMaxGroups)) {
      group = groups.size();
      groups.emplace_back();
      examples.push_back(shares);
    }
    groups[group].push_back(&rank);
    rank.group = static_cast<int>(group);
  }
  return groups;
}

// The median, but of two values, or of two halves that lie far apart, the lower: their mean would
// be nobody's, and would halve the difference.
double Usual(std::vector<double> values) {
  const bool two = values.size() == 2;
  const auto [lower, upper] = MiddleValues(std::move(values));
  const double median = std::midpoint(lower, upper);
  return two || 2 * (median - lower) > lower * kMinExcessPercent / 100 ? lower : median;
}

// Where exactly half the ranks are slow, the deviation of all is the gap itself, and falls away
// once the fast half has the majority.
double DeviationOfPeers(std::vector<double> values) {
  const double of_all = RobustDeviation(values);
  values.erase(std::ranges::max_element(values));
  const double of_most = RobustDeviation(std::move(values));
  return of_most < of_all / 3 ? of_most : of_all;
}

struct UsualShape {
  double time = 0;
  double instructions = 0;  // 0 unless counted
};

absl::flat_hash_map<uint32_t, UsualShape> UsualShapes(std::span<RankVerdict* const> group) {
  absl::flat_hash_map<uint32_t, std::array<std::vector<double>, 2>> seen;
  for (const RankVerdict* rank : group) {
    const pb::RankShapes& shapes = rank->row->shapes();
    for (int i = 0; i < shapes.shapes_size(); ++i) {
      auto& [times, instructions] = seen[shapes.shapes(i)];
      times.push_back(shapes.median_ns(i));
      if (shapes.instructions(i) > 0) instructions.push_back(shapes.instructions(i));
    }
  }
  absl::flat_hash_map<uint32_t, UsualShape> usual;
  for (auto& [key, lists] : seen) {
    if (lists[0].size() > 1)
      usual[key] = {Usual(std::move(lists[0])),
                    lists[1].size() > 1 ? Usual(std::move(lists[1])) : 0};
  }
  return usual;
}

struct RankMeasures {
  RankVerdict* rank = nullptr;
  double speed = 1;  // time taken over the usual time for the same work
  double work = 0;   // what it computes, in the usual time for it
  RunTimes times;
  double transfer = 0;  // RankWaits.transfer_ns, in the units of `times`
};

RankMeasures Measure(RankVerdict& rank, const absl::flat_hash_map<uint32_t, UsualShape>& usual,
                     bool by_steps) {
  const pb::RankRow& row = *rank.row;
  const pb::RankShapes& shapes = row.shapes();
  struct Shared {
    double work;
    double ratio;
    bool trusted;
  };
  std::vector<Shared> shared;
  std::vector<double> ratios;
  double unshared = shapes.rest_ns();
  for (int i = 0; i < shapes.shapes_size(); ++i) {
    const auto count = static_cast<double>(shapes.counts(i));
    const auto peer = usual.find(shapes.shapes(i));
    if (peer == usual.end()) {
      unshared += count * shapes.median_ns(i);
      continue;
    }
    // More instructions explain a longer time. Fewer need not shorten it.
    const bool counted = shapes.instructions(i) > 0 && peer->second.instructions > 0;
    const double more = counted ? shapes.instructions(i) / peer->second.instructions : 1;
    const double taken = shapes.median_ns(i) / peer->second.time;
    const double size = std::abs(more - 1) <= kMaxStrayShare
                            ? more
                            : std::clamp(taken, std::min(more, 1.0), std::max(more, 1.0));
    shared.push_back(
        {count * peer->second.time * size, taken / size, shapes.counts(i) >= kFewLaunches});
    ratios.push_back(shared.back().ratio);
  }
  const double typical = Median(ratios);
  double taken = 0;
  double work = 0;
  for (const Shared& shape : shared) {
    taken += shape.work * (shape.trusted ? shape.ratio
                                         : std::clamp(shape.ratio, typical * (1 - kMaxStrayShare),
                                                      typical * (1 + kMaxStrayShare)));
    work += shape.work;
  }
  RankMeasures measured = {
      .rank = &rank, .speed = work > 0 ? taken / work : 1, .times = TimesOf(row, by_steps)};
  // Ranks may have recorded different numbers of steps.
  measured.work =
      by_steps ? measured.times.compute / measured.speed : work + unshared / measured.speed;
  const bool per_step = by_steps && row.waits().periods_are_steps();
  measured.transfer =
      static_cast<double>(row.waits().transfer_ns()) / (per_step ? row.waits().periods() : 1);
  return measured;
}

// As much of a difference as two signs of it agree on.
double CommonPart(double a, double b) { return std::clamp(0.0, std::min(a, b), std::max(a, b)); }

template <typename Figure>
double UsualOf(std::span<const RankMeasures> ranks, Figure figure) {
  std::vector<double> values(ranks.size());
  std::ranges::transform(ranks, values.begin(), figure);
  return Usual(std::move(values));
}

void MarkOutliers(std::span<RankVerdict* const> ranks, StragglerCause cause) {
  std::vector<double> values(ranks.size());
  std::ranges::transform(ranks, values.begin(),
                         [&](const RankVerdict* rank) { return rank->excess_percent[cause]; });
  const auto count = static_cast<double>(ranks.size());
  const double spread =
      ranks.size() < kMinRanksForSpread
          ? 0
          : CriticalT(1000, 2 * kFalseStraggler / count) * DeviationOfPeers(std::move(values));
  for (RankVerdict* rank : ranks) {
    rank->stands_out[cause] =
        rank->excess_percent[cause] > std::clamp(spread, kMinExcessPercent, kMaxExcessPercent);
  }
}

// Work, host gaps and network, which are alike only within one stage of a pipeline. Returns the
// usual elapsed time.
double JudgeStage(std::span<const RankMeasures> stage) {
  const auto own_time = [](const RankMeasures& each) {
    return each.times.elapsed() - each.times.exposed_communication;
  };
  const double work = UsualOf(stage, [](const RankMeasures& each) { return each.work; });
  const double elapsed =
      UsualOf(stage, [](const RankMeasures& each) { return each.times.elapsed(); });
  const double idle = UsualOf(stage, [](const RankMeasures& each) { return each.times.idle; });
  const double communication =
      UsualOf(stage, [](const RankMeasures& each) { return each.times.exposed_communication; });
  const double transfer = UsualOf(stage, [](const RankMeasures& each) { return each.transfer; });
  const double own = UsualOf(stage, own_time);
  if (stage.size() < 2 || !(work > 0) || !(elapsed > 0)) return elapsed;

  std::vector<RankVerdict*> ranks;
  for (const RankMeasures& each : stage) {
    const RunTimes& times = each.times;
    // A rank that finishes early idles or waits in its collectives, and that holds nobody up.
    const double gaps = CommonPart(times.idle - idle, own_time(each) - own);
    double network =
        CommonPart(times.exposed_communication - communication, times.elapsed() - elapsed);
    // Nor does one that begins early, whose recording is longer by its first wait.
    if (each.rank->row->has_waits()) network = CommonPart(network, each.transfer - transfer);
    each.rank->excess_percent[kMoreWork] = 100 * (each.work / work - 1);
    each.rank->excess_percent[kHostGaps] = 100 * gaps / elapsed;
    each.rank->excess_percent[kNetwork] = 100 * network / elapsed;
    ranks.push_back(each.rank);
  }
  for (const StragglerCause cause : {kMoreWork, kHostGaps, kNetwork}) MarkOutliers(ranks, cause);
  return elapsed;
}

void SetSlowdown(const RankMeasures& measured, double usual_elapsed) {
  RankVerdict& rank = *measured.rank;
  for (const StragglerCause cause : {kMoreWork, kHostGaps}) {
    if (IsLateByChance(rank.row->waits(), rank.excess_percent[cause]))
      rank.stands_out[cause] = false;
  }
  const double more_work =
      std::isnan(rank.excess_percent[kMoreWork]) ? 0 : rank.excess_percent[kMoreWork];
  const double factor = (1 + rank.excess_percent[kSlowerHardware] / 100) * (1 + more_work / 100);
  if (100 * (factor - 1) < kMinExcessPercent / 2) {
    // Less of one makes up for more of the other.
    rank.stands_out[kSlowerHardware] = rank.stands_out[kMoreWork] = false;
  }
  const double waits = (rank.stands_out[kHostGaps] ? rank.excess_percent[kHostGaps] : 0) +
                       (rank.stands_out[kNetwork] ? rank.excess_percent[kNetwork] : 0);
  rank.slowdown_percent = 100 * (factor - 1) + waits;
  const RunTimes& times = measured.times;
  const double lost = times.compute * (1 - 1 / factor) + waits / 100 * usual_elapsed;
  if (rank.straggles()) rank.lost_share = std::clamp(lost / times.elapsed(), 0.0, 1.0);
}

void JudgeGroup(std::span<RankVerdict* const> group) {
  if (group.size() < 2 || group[0]->row->timing() == pb::RankRow::NONE) return;
  const bool by_steps = std::ranges::all_of(
      group, [](const RankVerdict* rank) { return rank->row->steady_steps().count() > 0; });
  const auto shapes = UsualShapes(group);
  std::vector<RankMeasures> measured;
  for (RankVerdict* rank : group) measured.push_back(Measure(*rank, shapes, by_steps));
  if (!(UsualOf(measured, [](const RankMeasures& each) { return each.work; }) > 0) ||
      !(UsualOf(measured, [](const RankMeasures& each) { return each.times.elapsed(); }) > 0)) {
    return;
  }
  const double speed = UsualOf(measured, [](const RankMeasures& each) { return each.speed; });
  std::map<int, std::vector<RankMeasures>> stages;
  for (const RankMeasures& each : measured) {
    each.rank->peers = static_cast<int>(group.size()) - 1;
    each.rank->excess_percent[kSlowerHardware] = 100 * (each.speed / speed - 1);
    stages[each.rank->row->stage()].push_back(each);
  }
  MarkOutliers(group, kSlowerHardware);
  for (const auto& [number, stage] : stages) {
    const double elapsed = JudgeStage(stage);
    for (const RankMeasures& each : stage) SetSlowdown(each, elapsed);
  }
}

// In a pipeline, a rank that waited in a receive passes that delay on, so receives count as well.
double PercentWaiting(const pb::RankRow& row) {
  if (!row.has_stage()) return PercentOfJudgedTime(row.waits().exposed_wait_ns(), row.waits());
  const RunTimes times = TimesOf(row, row.steady_steps().count() > 0);
  return times.elapsed() > 0 ? 100 * times.exposed_communication / times.elapsed() : 0;
}

// Finds the ranks that the others steadily wait for, though no other cause stands out: slow copies,
// a few very slow launches, several small causes together, or work that no other rank does.
void JudgeArrivals(std::span<RankVerdict* const> stage) {
  if (stage.size() < 2) return;
  std::vector<double> waiting;
  for (const RankVerdict* rank : stage) waiting.push_back(PercentWaiting(*rank->row));
  // The upper of two halves, since the late half is the one that does not wait.
  const double usual = MiddleValues(waiting).second;
  for (size_t i = 0; i < stage.size(); ++i)
    stage[i]->excess_percent[kLateArrival] = usual - waiting[i];
  MarkOutliers(stage, kLateArrival);
  for (RankVerdict* rank : stage) {
    const bool stands_out = std::exchange(rank->stands_out[kLateArrival], false);
    if (!stands_out || rank->straggles() || !IsSteadilyLate(rank->row->waits())) continue;
    rank->stands_out[kLateArrival] = true;
    rank->lost_share = std::min(rank->excess_percent[kLateArrival] / 100, kMaxLostShare);
    rank->slowdown_percent =
        std::fmax(rank->slowdown_percent, 100 * rank->lost_share / (1 - rank->lost_share));
  }
}

}  // namespace

StragglerCause RankVerdict::cause() const {
  int largest = 0;
  for (int each = 0; each < kStragglerCauses; ++each) {
    if (stands_out[each] &&
        (!stands_out[largest] || excess_percent[each] > excess_percent[largest]))
      largest = each;
  }
  return static_cast<StragglerCause>(largest);
}

std::vector<RankVerdict> JudgeRanks(const pb::Summary& summary) {
  std::vector<RankVerdict> ranks;
  for (const pb::RankRow& row : summary.ranks()) ranks.push_back({&row});
  for (const std::vector<RankVerdict*>& group : GroupByWork(ranks)) JudgeGroup(group);
  std::map<int, std::vector<RankVerdict*>> stages;
  for (RankVerdict& rank : ranks) {
    if (rank.row->waits().collectives() > 0) stages[rank.row->stage()].push_back(&rank);
  }
  for (const auto& [number, stage] : stages) JudgeArrivals(stage);
  return ranks;
}

double StragglerLoss(const std::vector<RankVerdict>& ranks) {
  return ranks.empty() ? 0 : std::ranges::max(ranks, {}, &RankVerdict::lost_share).lost_share;
}

}  // namespace purlin
