#include "analysis/ranks/waiting.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/statistics.h"

namespace purlin {
namespace {

// As for a straggler. In simulated healthy jobs, ranks wait 0.2% of their time if their kernels
// vary by 1%, and up to 3% if they are bound by their hosts.
constexpr double kMinWaitingPercent = 5;
// One stall can reach into two periods, so two do not show that lateness repeats.
constexpr int kMinLatePeriods = 3;
// A pause that falls on one of four ranks at random hits the same one in five of six steps in 2% of
// jobs, but in four of five in 6%.
constexpr double kMinSteadyShare = 0.8;
// One rank is the cause, and not one of several, from this share of the lateness or of the periods.
// That is twice as much as all the others together, which is judgement.
constexpr double kDominantShare = 2.0 / 3;

void ClassifyLateness(const std::vector<const pb::RankRow*>& matched, JobWaiting& waiting) {
  using enum JobWaiting::Lateness;
  double all_late_ns = 0;
  double steady_late_ns = 0;
  for (const pb::RankRow* row : matched) {
    const pb::RankWaits& waits = row->waits();
    all_late_ns += static_cast<double>(waits.late_ns());
    if (IsSteadilyLate(waits)) {
      waiting.steady_ranks.push_back(row->rank());
      steady_late_ns += static_cast<double>(waits.late_ns());
    } else if (waits.late_periods() > 0) {
      waiting.occasional_ranks.push_back(row->rank());
      waiting.max_late_periods = std::max(waiting.max_late_periods, waits.late_periods());
    }
  }
  waiting.latest = std::ranges::max(matched, {}, [](const pb::RankRow* row) {
    const pb::RankWaits& waits = row->waits();
    return std::pair(waits.late_ns(),
                     static_cast<double>(waits.times_last()) / waits.collectives());
  });
  const pb::RankWaits& latest = waiting.latest->waits();
  const double dominant_ns = kDominantShare * all_late_ns;
  waiting.lateness = latest.periods() == 1                                            ? kOnePeriod
                     : !waiting.steady_ranks.empty() && steady_late_ns >= dominant_ns ? kSteady
                     : all_late_ns == 0                                     ? kMovesByCollective
                     : static_cast<double>(latest.late_ns()) >= dominant_ns ? kNowAndThen
                                                                            : kMovesByPeriod;
}

}  // namespace

double PercentOfJudgedTime(int64_t nanoseconds, const pb::RankWaits& waits) {
  if (waits.judged_ns() <= 0) return 0;
  return std::min(100.0,
                  100 * static_cast<double>(nanoseconds) / static_cast<double>(waits.judged_ns()));
}

bool IsSteadilyLate(const pb::RankWaits& waits) {
  if (waits.late_periods() == 0) return false;
  // A rank whose profiler started late is last only once.
  if (waits.periods() == 1) return 2 * waits.times_last() > waits.collectives();
  return waits.late_periods() >= std::min(kMinLatePeriods, waits.periods()) &&
         waits.late_periods() > kMinSteadyShare * waits.delayed_periods();
}

bool IsLateByChance(const pb::RankWaits& waits, double excess_percent) {
  // A slice may be shorter than a step, so a slice in which nobody is late shows nothing.
  const int chances = waits.periods_are_steps() ? waits.periods() : waits.delayed_periods();
  if (waits.late_periods() == 0 || IsSteadilyLate(waits) ||
      waits.late_periods() > kDominantShare * chances) {
    return false;
  }
  if (excess_percent - PercentOfJudgedTime(waits.late_ns(), waits) <= kMinWaitingPercent)
    return true;
  // In the other periods, a rank that is always behind would still wait less than the rest.
  const int64_t spared_ns = waits.delay_ns() - waits.exposed_wait_ns() - waits.late_ns();
  return PercentOfJudgedTime(spared_ns, waits) < kMinWaitingPercent / 2;
}

JobWaiting JobWaiting::Of(const pb::Summary& summary) {
  JobWaiting waiting;
  std::vector<const pb::RankRow*> matched;
  std::vector<double> percents;
  double own_percents = 0;
  for (const pb::RankRow& row : summary.ranks()) {
    const pb::RankWaits& waits = row.waits();
    if (waits.collectives() == 0) continue;
    matched.push_back(&row);
    waiting.truncated |= waits.truncated();
    percents.push_back(PercentOfJudgedTime(waits.delay_ns(), waits));
    own_percents += PercentOfJudgedTime(waits.exposed_wait_ns(), waits);
    waiting.collective_ns += static_cast<double>(waits.collective_ns());
    waiting.wait_ns += static_cast<double>(waits.wait_ns());
  }
  if (percents.empty()) return waiting;
  // The lower median: ranks that share two groups with a late rank meet its delay twice.
  const double median = MiddleValues(percents).first;
  // The mean wait is the larger where only some groups wait, as among independent replicas.
  waiting.percent = std::max(median, own_percents / static_cast<double>(percents.size()));
  waiting.matters = waiting.percent >= kMinWaitingPercent;
  waiting.has_long_waits =
      100 * waiting.wait_ns >
      2 * kMinWaitingPercent * static_cast<double>(summary.timeline().elapsed_ns());
  ClassifyLateness(matched, waiting);
  return waiting;
}

}  // namespace purlin
