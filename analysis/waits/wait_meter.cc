#include "analysis/waits/wait_meter.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <string_view>
#include <utility>

#include "base/statistics.h"

namespace purlin {
namespace {

// A period is delayed from this share of its length. Simulated ranks whose kernels vary by 1% wait
// for a tenth of that.
constexpr double kMinDelayShare = 0.02;
// A rank that passes on another's delay waits for at least half as long as those that it keeps
// waiting, in two groups. One that causes it does not wait at all, but for noise.
constexpr double kMaxWaitOfLateRank = 1.0 / 3;

// One rank's kernel in a collective that has several members.
struct Arrival {
  int32_t collective = 0;
  CollectiveCall call;
  double end_error = 0;  // how much later it ends than its clock's offset explains
};

// What all members of a collective did.
struct CollectiveTotals {
  int64_t min_exposed = INT64_MAX;
  double end_error_of_last = 0;
  int min_stage = INT32_MAX;
  int max_stage = -1;
  double exposed_wait = 0;

  bool spans_stages() const { return min_stage != max_stage; }
};

// The clock's offset is known from the call before, which allows for drift, and from the median,
// which allows for that call's being odd. The one that fits better counts.
void SetEndErrors(const MatchedCollectives& matched, std::span<Arrival* const> sequence) {
  if (sequence.size() < 2) return;
  std::vector<double> offsets;
  offsets.reserve(sequence.size());
  for (const Arrival* arrival : sequence) {
    offsets.push_back(static_cast<double>(arrival->call.end) -
                      static_cast<double>(matched.collectives[arrival->collective].end));
  }
  const double median = MiddleValues(offsets).second;
  for (size_t i = 0; i < sequence.size(); ++i) {
    const double from_neighbour = i > 0 ? offsets[i] - offsets[i - 1] : offsets[1] - offsets[0];
    sequence[i]->end_error = std::ranges::min(from_neighbour, offsets[i] - median, {},
                                              [](double error) { return std::abs(error); });
  }
}

// Visits each member that has arrivals, with those in order of their ends.
absl::Status ForEachMember(const MatchedCollectives& matched,
                           const std::function<void(uint32_t, std::span<const Arrival>)>& visit) {
  uint32_t member = 0;
  std::vector<Arrival> arrivals;
  const auto flush = [&] {
    std::ranges::stable_sort(arrivals, {}, [](const Arrival& each) { return each.call.end; });
    std::map<std::pair<std::string_view, int64_t>, std::vector<Arrival*>> sequences;
    for (Arrival& arrival : arrivals) {
      sequences[{matched.kinds[arrival.call.kind].group, arrival.call.stream}].push_back(&arrival);
    }
    for (const auto& [key, sequence] : sequences) SetEndErrors(matched, sequence);
    if (!arrivals.empty()) visit(member, arrivals);
    arrivals.clear();
  };
  RETURN_IF_ERROR(matched.parts.ForEach([&](const MatchedCollectives::Part& part) {
    if (part.member != member) flush();
    member = part.member;
    if (part.collective != kUnmatched && matched.collectives[part.collective].members > 1) {
      arrivals.push_back({.collective = part.collective, .call = part.call});
    }
  }));
  flush();
  return absl::OkStatus();
}

// Follows one member through its arrivals, in order.
class WaitTracker {
 public:
  struct Wait {
    double wait;
    double exposed_wait;
  };

  Wait Next(const Arrival& arrival, const MatchedCollectives::Collective& all,
            const CollectiveTotals& totals) {
    const auto longer = static_cast<double>(arrival.call.end - arrival.call.start - all.shortest);
    const double wait =
        std::max(0.0, longer - std::abs(arrival.end_error - totals.end_error_of_last));
    hidden_ += wait;
    const double exposed =
        std::min(hidden_, static_cast<double>(arrival.call.exposed_ns - totals.min_exposed));
    hidden_ -= exposed;
    return {wait, exposed};
  }

 private:
  double hidden_ = 0;  // waiting that has not been exposed so far
};

void FillWaits(const MatchedCollectives& matched, std::span<const CollectiveTotals> all_totals,
               uint32_t member, std::span<const Arrival> arrivals, pb::RankWaits& waits) {
  struct Period {
    double own = 0;
    double others = 0;  // the mean of the other members
    double delay = 0;
  };
  std::vector<Period> periods(waits.periods());
  WaitTracker tracker;
  double transfer = 0;
  for (const Arrival& arrival : arrivals) {
    const CollectiveTotals& totals = all_totals[arrival.collective];
    if (totals.spans_stages()) continue;
    const MatchedCollectives::Collective& all = matched.collectives[arrival.collective];
    const int64_t duration = arrival.call.end - arrival.call.start;
    waits.set_collectives(waits.collectives() + 1);
    if (all.last == member && all.longest > all.shortest) {
      waits.set_times_last(waits.times_last() + 1);
    }
    waits.set_collective_ns(waits.collective_ns() + duration);
    waits.set_wait_ns(waits.wait_ns() + duration - all.shortest);

    const auto [wait, exposed_wait] = tracker.Next(arrival, all, totals);
    if (arrival.call.period < 0) continue;
    transfer += static_cast<double>(duration) - wait;
    Period& period = periods[arrival.call.period];
    period.own += exposed_wait;
    period.others += (totals.exposed_wait - exposed_wait) / (all.members - 1);
    period.delay += totals.exposed_wait / (all.members - 1);
  }
  waits.set_transfer_ns(std::llround(transfer));
  const double min_delay =
      kMinDelayShare * static_cast<double>(waits.judged_ns()) / waits.periods();
  for (const auto& [own, others, delay] : periods) {
    waits.set_exposed_wait_ns(waits.exposed_wait_ns() + std::llround(own));
    waits.set_delay_ns(waits.delay_ns() + std::llround(delay));
    if (delay <= min_delay) continue;
    waits.set_delayed_periods(waits.delayed_periods() + 1);
    if (others <= min_delay || own > kMaxWaitOfLateRank * others) continue;
    waits.set_late_periods(waits.late_periods() + 1);
    waits.set_late_ns(waits.late_ns() + std::llround(others - own));
  }
}

absl::StatusOr<std::vector<CollectiveTotals>> TotalsOfCollectives(
    const MatchedCollectives& matched, const std::map<int, int>& stages) {
  std::vector<CollectiveTotals> all_totals(matched.collectives.size());
  RETURN_IF_ERROR(ForEachMember(matched, [&](uint32_t member, std::span<const Arrival> arrivals) {
    const int stage = stages.empty() ? 0 : stages.at(matched.members[member].rank);
    for (const Arrival& arrival : arrivals) {
      CollectiveTotals& totals = all_totals[arrival.collective];
      totals.min_exposed = std::min(totals.min_exposed, arrival.call.exposed_ns);
      totals.min_stage = std::min(totals.min_stage, stage);
      totals.max_stage = std::max(totals.max_stage, stage);
      if (matched.collectives[arrival.collective].last == member) {
        totals.end_error_of_last = arrival.end_error;
      }
    }
  }));
  RETURN_IF_ERROR(ForEachMember(matched, [&](uint32_t, std::span<const Arrival> arrivals) {
    WaitTracker tracker;
    for (const Arrival& arrival : arrivals) {
      CollectiveTotals& totals = all_totals[arrival.collective];
      if (totals.spans_stages()) continue;
      totals.exposed_wait +=
          tracker.Next(arrival, matched.collectives[arrival.collective], totals).exposed_wait;
    }
  }));
  return all_totals;
}

}  // namespace

absl::Status WaitMeter::Add(const RankCalls& rank) {
  for (const RankCalls::Gpu& gpu : rank.gpus) {
    RETURN_IF_ERROR(matcher_.Add(gpu.collectives));
    waits_.push_back(gpu.waits);
    exchanges_[gpu.collectives.rank] = rank.exchanges;
  }
  return absl::OkStatus();
}

absl::Status WaitMeter::Finish(pb::Summary& summary) && {
  if (exchanges_.size() < 2) return absl::OkStatus();
  ASSIGN_OR_RETURN(const MatchedCollectives matched, std::move(matcher_).Finish());
  const std::map<int, int> stages = PipelineStages(exchanges_);
  ASSIGN_OR_RETURN(const std::vector<CollectiveTotals> all_totals,
                   TotalsOfCollectives(matched, stages));
  RETURN_IF_ERROR(ForEachMember(matched, [&](uint32_t member, std::span<const Arrival> arrivals) {
    FillWaits(matched, all_totals, member, arrivals, waits_[member]);
  }));
  for (size_t member = 0; member < waits_.size(); ++member) {
    const int rank = matched.members[member].rank;
    pb::RankRow& row =
        *std::ranges::lower_bound(*summary.mutable_ranks(), rank, {}, &pb::RankRow::rank);
    if (!row.has_waits() || waits_[member].late_ns() > row.waits().late_ns()) {
      *row.mutable_waits() = std::move(waits_[member]);
    }
    if (!stages.empty()) row.set_stage(stages.at(rank));
  }
  return absl::OkStatus();
}

}  // namespace purlin
