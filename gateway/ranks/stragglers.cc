#include "gateway/ranks/stragglers.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "gateway/compare/noise.h"
#include "gateway/compare/run.h"

namespace purlin {
namespace {

// GPUs of one model differ by a few percent in health.
constexpr double kLeastPercent = 5;
// However much the ranks vary, this is too much.
constexpr double kMostPercent = 50;
constexpr size_t kFewestForSpread = 8;
constexpr double kFalseAlarm = 0.002;
// Ranks do the same kind of work if this share of each one's time is in kernels of the other.
constexpr double kSameWork = 0.8;
constexpr size_t kMostGroups = 256;
// A shape with fewer launches has no median to trust, and may stray only this far from the rank's
// other shapes.
constexpr int64_t kFewLaunches = 3;
constexpr double kStray = 0.03;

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

std::vector<std::vector<RankStanding*>> GroupByWork(std::vector<RankStanding>& ranks) {
  std::vector<std::vector<RankStanding*>> groups;
  std::vector<Shares> examples;
  for (RankStanding& rank : ranks) {
    const pb::RankRow& row = *rank.row;
    const Shares shares = KernelShares(row.shapes());
    size_t group = 0;
    for (; group < std::min(groups.size(), kMostGroups); ++group) {
      const pb::RankRow& other = *groups[group][0]->row;
      if (other.timing() == row.timing() && other.gpu().gfx() == row.gpu().gfx() &&
          other.gpu().compute_units() == row.gpu().compute_units() &&
          ShareAlsoIn(shares, examples[group]) >= kSameWork &&
          ShareAlsoIn(examples[group], shares) >= kSameWork) {
        break;
      }
    }
    if (group == std::min(groups.size(), kMostGroups)) {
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
  const double median = Median(values);
  const auto lower = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, lower);
  return values.size() == 2 || 2 * (median - *lower) > *lower * kLeastPercent / 100 ? *lower
                                                                                    : median;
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

absl::flat_hash_map<uint32_t, UsualShape> UsualShapes(std::span<RankStanding* const> group) {
  absl::flat_hash_map<uint32_t, std::array<std::vector<double>, 2>> seen;
  for (const RankStanding* rank : group) {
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

struct Measured {
  double speed = 1;  // time taken over the usual time for the same work
  double work = 0;   // what it computes, in the usual time for it
  RunTimes times;
};

Measured Measure(const pb::RankRow& row, const absl::flat_hash_map<uint32_t, UsualShape>& usual,
                 bool by_steps) {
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
    // More instructions excuse a longer time. Fewer need not shorten it.
    const bool counted = shapes.instructions(i) > 0 && peer->second.instructions > 0;
    const double more = counted ? shapes.instructions(i) / peer->second.instructions : 1;
    const double taken = shapes.median_ns(i) / peer->second.time;
    const double size = std::abs(more - 1) <= kStray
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
                                         : std::clamp(shape.ratio, typical * (1 - kStray),
                                                      typical * (1 + kStray)));
    work += shape.work;
  }
  Measured measured = {.speed = work > 0 ? taken / work : 1, .times = TimesOf(row, by_steps)};
  // Ranks may have recorded different numbers of steps.
  measured.work =
      by_steps ? measured.times.compute / measured.speed : work + unshared / measured.speed;
  return measured;
}

// As much of a difference as two signs of it agree on.
double Agreed(double a, double b) { return std::clamp(0.0, std::min(a, b), std::max(a, b)); }

void JudgeGroup(std::span<RankStanding* const> group) {
  if (group.size() < 2 || group[0]->row->timing() == pb::RankRow::NONE) return;
  const bool by_steps = std::ranges::all_of(
      group, [](const RankStanding* rank) { return rank->row->steady_steps().count() > 0; });
  const auto shapes = UsualShapes(group);
  std::vector<Measured> measured;
  for (const RankStanding* rank : group) measured.push_back(Measure(*rank->row, shapes, by_steps));
  const auto usual = [&](auto figure) {
    std::vector<double> values(measured.size());
    std::ranges::transform(measured, values.begin(), figure);
    return Usual(std::move(values));
  };
  const double speed = usual([](const Measured& each) { return each.speed; });
  const double work = usual([](const Measured& each) { return each.work; });
  const double elapsed = usual([](const Measured& each) { return each.times.elapsed(); });
  const double idle = usual([](const Measured& each) { return each.times.idle; });
  const double communication =
      usual([](const Measured& each) { return each.times.exposed_communication; });
  const double own = usual(
      [](const Measured& each) { return each.times.elapsed() - each.times.exposed_communication; });
  if (!(work > 0) || !(elapsed > 0)) return;

  for (size_t i = 0; i < group.size(); ++i) {
    const RunTimes& times = measured[i].times;
    // A rank that finishes early idles or waits in its collectives, and that holds nobody up.
    const double gaps =
        Agreed(times.idle - idle, times.elapsed() - times.exposed_communication - own);
    const double network =
        Agreed(times.exposed_communication - communication, times.elapsed() - elapsed);
    group[i]->peers = static_cast<int>(group.size()) - 1;
    group[i]->excess = {100 * (measured[i].speed / speed - 1), 100 * (measured[i].work / work - 1),
                        100 * gaps / elapsed, 100 * network / elapsed};
  }
  for (int cause = 0; cause < kCauses; ++cause) {
    std::vector<double> values(group.size());
    std::ranges::transform(group, values.begin(),
                           [&](const RankStanding* rank) { return rank->excess[cause]; });
    const auto count = static_cast<double>(group.size());
    const double spread =
        group.size() < kFewestForSpread
            ? 0
            : CriticalT(1000, 2 * kFalseAlarm / count) * DeviationOfPeers(std::move(values));
    for (RankStanding* rank : group)
      rank->stands_out[cause] =
          rank->excess[cause] > std::clamp(spread, kLeastPercent, kMostPercent);
  }
  for (size_t i = 0; i < group.size(); ++i) {
    RankStanding& rank = *group[i];
    const double factor =
        (1 + rank.excess[kSlowerHardware] / 100) * (1 + rank.excess[kMoreWork] / 100);
    if (100 * (factor - 1) < kLeastPercent / 2) {
      // Less of one makes up for more of the other.
      rank.stands_out[kSlowerHardware] = rank.stands_out[kMoreWork] = false;
    }
    const double waits = (rank.stands_out[kHostGaps] ? rank.excess[kHostGaps] : 0) +
                         (rank.stands_out[kNetwork] ? rank.excess[kNetwork] : 0);
    rank.slowdown = 100 * (factor - 1) + waits;
    const RunTimes& times = measured[i].times;
    const double lost = times.compute * (1 - 1 / factor) + waits / 100 * elapsed;
    if (rank.straggles()) rank.lost_share = std::clamp(lost / times.elapsed(), 0.0, 1.0);
  }
}

}  // namespace

Cause RankStanding::cause() const {
  int largest = 0;
  for (int each = 0; each < kCauses; ++each) {
    if (stands_out[each] && (!stands_out[largest] || excess[each] > excess[largest]))
      largest = each;
  }
  return static_cast<Cause>(largest);
}

std::vector<RankStanding> JudgeRanks(const pb::Summary& summary) {
  std::vector<RankStanding> ranks;
  for (const pb::RankRow& row : summary.ranks()) ranks.push_back({&row});
  for (const std::vector<RankStanding*>& group : GroupByWork(ranks)) JudgeGroup(group);
  return ranks;
}

double StragglerLoss(const std::vector<RankStanding>& ranks) {
  return ranks.empty() ? 0 : std::ranges::max(ranks, {}, &RankStanding::lost_share).lost_share;
}

}  // namespace purlin
