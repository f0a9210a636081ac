#include "analysis/ranks/waiting.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/strings.h"
#include "commands/sentences.h"

namespace purlin {
namespace {

// As for a straggler. In simulated healthy jobs, ranks wait 0.2% of their time if their kernels
// vary by 1%, and up to 3% if they are bound by their hosts.
constexpr double kMinWaitingPercent = 5;
// One stall can reach into two periods.
constexpr int kMinLatePeriods = 3;
// A pause that falls on one of four ranks at random hits the same one in five of six steps in 2% of
// jobs, but in four of five in 6%.
constexpr double kMinSteadyShare = 0.8;
// One rank is the cause, and not one of several, from this share of the lateness or of the periods.
constexpr double kDominantShare = 2.0 / 3;
constexpr size_t kMaxNamedRanks = 16;

using Rows = std::vector<const pb::RankRow*>;

std::string NameRows(const Rows& rows) {
  std::vector<int64_t> numbers;
  numbers.reserve(rows.size());
  for (const pb::RankRow* row : rows) numbers.push_back(row->rank());
  return NameRanks(numbers);
}

std::string PeriodsOf(const pb::RankWaits& waits) {
  return waits.periods_are_steps()
             ? Counted(waits.periods(), "step")
             : Counted(waits.periods(), "part of the recording", "parts of the recording");
}

// "rank 7 on node3, which arrives last in 5 of 8 collectives and is late in 2 of 5 steps".
std::string DescribeLateRank(const pb::RankRow& row) {
  const pb::RankWaits& waits = row.waits();
  std::string text = StrCat("rank ", row.rank(), row.host().empty() ? "" : " on ", row.host(),
                            ", which arrives last in ", GroupDigits(StrCat(waits.times_last())),
                            " of ", Counted(waits.collectives(), "collective"));
  if (waits.periods() > 1 && waits.late_periods() > 0) {
    StrAppend(&text, " and is late in ", waits.late_periods(), " of ", PeriodsOf(waits));
  }
  return text;
}

// A heading and its text, on whom the ranks wait for.
std::pair<std::string, std::string> DescribeLateness(const Rows& matched) {
  const auto late_ns = [](const pb::RankRow* row) { return row->waits().late_ns(); };
  Rows steady;
  Rows late;
  double all_lateness = 0;
  double steady_lateness = 0;
  int max_late_periods = 0;
  for (const pb::RankRow* row : matched) {
    all_lateness += static_cast<double>(late_ns(row));
    if (IsSteadilyLate(row->waits())) {
      steady.push_back(row);
      steady_lateness += static_cast<double>(late_ns(row));
    } else if (row->waits().late_periods() > 0) {
      late.push_back(row);
      max_late_periods = std::max(max_late_periods, row->waits().late_periods());
    }
  }
  const pb::RankRow& latest = *std::ranges::max(matched, {}, [&](const pb::RankRow* row) {
    const pb::RankWaits& waits = row->waits();
    return std::pair(late_ns(row), static_cast<double>(waits.times_last()) /
                                       static_cast<double>(waits.collectives()));
  });
  const std::string most = DescribeLateRank(latest);
  if (latest.waits().periods() == 1 && latest.waits().truncated()) {
    return {"Late rank", StrCat("In the last step, the others wait most for ", most, ".")};
  }
  if (latest.waits().periods() == 1) {
    return {"Late rank",
            StrCat("The others wait most for ", most,
                   ". One step cannot show whether that repeats, or is only the profiler's start: "
                   "record five or more.")};
  }
  if (!steady.empty() && steady_lateness >= kDominantShare * all_lateness) {
    return {"Steady", steady.size() == 1 ? StrCat("The others keep waiting for ", most, ".")
                                         : StrCat("The others keep waiting for ", NameRows(steady),
                                                  ", and most for ", most, ".")};
  }
  if (all_lateness == 0) {
    return {"Moving",
            StrCat("No rank stays late: the lateness moves from collective to collective. The most "
                   "frequent is ",
                   most,
                   ". Look at work that is divided unevenly from layer to layer, such as tokens "
                   "among experts, and at hosts that barely keep up with their GPUs.")};
  }
  if (static_cast<double>(late_ns(&latest)) >= kDominantShare * all_lateness) {
    return {"Now and then",
            StrCat("Most of the waiting is for ", most,
                   ". Look at what that rank does only at times, such as logging, saving a "
                   "checkpoint or collecting garbage.")};
  }
  return {"Moving",
          StrCat("The lateness moves from rank to rank: ", NameRows(late),
                 late.size() == 1 ? " is" : " are each", " late in at most ", max_late_periods,
                 " of ", PeriodsOf(latest.waits()),
                 steady.empty() ? ", so no single host causes it"
                                : StrCat(", besides the steadily late ", NameRows(steady)),
                 ". Look for pauses that can fall on any rank, such as garbage collection, logging "
                 "or data loading, and for batches of uneven size.")};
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
  std::vector<double> percents;
  double own_percents = 0;
  for (const pb::RankRow& row : summary.ranks()) {
    const pb::RankWaits& waits = row.waits();
    if (waits.collectives() == 0) continue;
    percents.push_back(PercentOfJudgedTime(waits.delay_ns(), waits));
    own_percents += PercentOfJudgedTime(waits.exposed_wait_ns(), waits);
    waiting.collective_ns += static_cast<double>(waits.collective_ns());
    waiting.wait_ns += static_cast<double>(waits.wait_ns());
  }
  if (percents.empty()) return waiting;
  // The lower median: ranks that share two groups with a late rank meet its delay twice.
  const auto median = percents.begin() + (std::ssize(percents) - 1) / 2;
  std::ranges::nth_element(percents, median);
  // The mean wait is the larger where only some groups wait, as among independent replicas.
  waiting.percent = std::max(*median, own_percents / static_cast<double>(percents.size()));
  return waiting;
}

bool JobWaiting::matters() const { return percent >= kMinWaitingPercent; }

void AddWaitingFindings(const pb::Summary& summary, const JobWaiting& waiting,
                        const std::string& prefix, const std::string& hours, Table& findings) {
  Rows matched;
  for (const pb::RankRow& row : summary.ranks()) {
    if (row.waits().collectives() > 0) matched.push_back(&row);
  }
  if (matched.empty()) return;
  const bool truncated =
      std::ranges::any_of(matched, [](const pb::RankRow* row) { return row->waits().truncated(); });
  const std::string totals = StrCat(" Of ", HumanDuration(waiting.collective_ns), " in ",
                                    truncated ? "the ranks' latest " : "", "collectives, ",
                                    HumanDuration(waiting.wait_ns), " are waiting");
  std::string text = StrCat(prefix, "Waiting for late ranks takes ", Percent(waiting.percent),
                            " of the job's time", hours.empty() ? "" : ": ", hours, ".");
  if (waiting.matters()) {
    findings.rows.push_back({"Waiting", StrCat(text, totals, ".")});
    const auto [heading, whom] = DescribeLateness(matched);
    findings.rows.push_back({heading, prefix + whom});
    return;
  }
  // `report` would seem to say otherwise.
  const double elapsed = static_cast<double>(summary.timeline().elapsed_ns());
  if (100 * waiting.wait_ns > 2 * kMinWaitingPercent * elapsed) {
    StrAppend(
        &text, totals,
        ", but most of that overlaps with computing, falls at the recording's start, or is in "
        "kernels that do not end together.");
  }
  findings.rows.push_back({"Collectives", text});
}

std::string NameRanks(std::span<const int64_t> ranks) {
  const std::string noun = ranks.size() == 1 ? "rank " : "ranks ";
  const bool one_range = !ranks.empty() && ranks.back() - ranks.front() < std::ssize(ranks);
  if (one_range || ranks.size() <= kMaxNamedRanks) return noun + ListRanges(ranks);
  return StrCat(noun, ListRanges(ranks.first(kMaxNamedRanks)), " and ",
                ranks.size() - kMaxNamedRanks, " more");
}

}  // namespace purlin
