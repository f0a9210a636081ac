#include "commands/ranks/imbalance_findings.h"

#include <span>
#include <utility>

#include "analysis/wording.h"
#include "commands/sentences.h"

namespace purlin {
namespace {

constexpr size_t kMaxNamedRanks = 16;

constexpr std::array<std::string_view, kStragglerCauses> kCauseAdvice = {
    "The same kernels, with the same launch shapes, take longer there: look at that GPU's clocks, "
    "power and temperature.",
    "They launch more or larger kernels than their peers: look at how the work is divided.",
    "Their GPUs wait longer for the host: look at data loading, CPU binding and other processes on "
    "the node.",
    "They spend longer in communication without having arrived early: look at their links.",
    "The others wait for them in collectives, and no single cause explains it: look at copies, at "
    "single slow launches, and at work that only they do."};

// A heading and its text.
using RankFinding = std::pair<std::string, std::string>;

// "rank 3", "ranks 0-2, 7", or "ranks 1, 3, 5 and 40 more", for sorted ranks.
std::string NameRanks(std::span<const int64_t> ranks) {
  if (ranks.size() <= kMaxNamedRanks || ranks.back() - ranks.front() < std::ssize(ranks))
    return RankOrRanks(ranks);
  return StrCat(RankOrRanks(ranks.first(kMaxNamedRanks)), " and ", ranks.size() - kMaxNamedRanks,
                " more");
}

RankFinding DescribeCause(int cause, const JobImbalance::Stragglers& stragglers) {
  const auto& [ranks, hosts, max_percent] = stragglers;
  std::string heading(kStragglerCauseNames[cause]);
  heading[0] = Upper(heading)[0];
  return {heading, StrCat(ranks.size() == 1 ? "Rank " : "Ranks ", ListRanges(ranks),
                          hosts.empty() ? "" : " on ",
                          ListSome(std::vector<std::string>(hosts.begin(), hosts.end()), 8),
                          ranks.size() == 1 ? ": " : ": up to ", Percent(max_percent), " slower. ",
                          kCauseAdvice[cause])};
}

RankFinding DescribeLateness(const JobWaiting& waiting) {
  using enum JobWaiting::Lateness;
  const pb::RankRow& row = *waiting.latest;
  const pb::RankWaits& waits = row.waits();
  const std::string periods =
      waits.periods_are_steps()
          ? Counted(waits.periods(), "step")
          : Counted(waits.periods(), "part of the recording", "parts of the recording");
  std::string latest = StrCat("rank ", row.rank(), row.host().empty() ? "" : " on ", row.host(),
                              ", which arrives last in ", GroupDigits(StrCat(waits.times_last())),
                              " of ", Counted(waits.collectives(), "collective"));
  if (waits.periods() > 1 && waits.late_periods() > 0)
    StrAppend(&latest, " and is late in ", waits.late_periods(), " of ", periods);
  const std::vector<int64_t>& steady = waiting.steady_ranks;
  switch (waiting.lateness) {
    case kOnePeriod:
      if (waits.truncated())
        return {"Late rank", StrCat("In the last step, the others wait most for ", latest, ".")};
      return {
          "Late rank",
          StrCat("The others wait most for ", latest,
                 ". One step cannot show whether that repeats, or is only the profiler's start: "
                 "record five or more.")};
    case kSteady:
      return {"Steady",
              StrCat("The others keep waiting for ",
                     steady.size() == 1 ? "" : NameRanks(steady) + ", and most for ", latest, ".")};
    case kMovesByCollective:
      return {
          "Moving",
          StrCat("No rank stays late: the lateness moves from collective to collective. The most "
                 "frequent is ",
                 latest,
                 ". Look at work that is divided unevenly from layer to layer, such as tokens "
                 "among experts, and at hosts that barely keep up with their GPUs.")};
    case kNowAndThen:
      return {"Now and then",
              StrCat("Most of the waiting is for ", latest,
                     ". Look at what that rank does only at times, such as logging, saving a "
                     "checkpoint or collecting garbage.")};
    case kMovesByPeriod:
      break;
  }
  return {"Moving",
          StrCat("The lateness moves from rank to rank: ", NameRanks(waiting.occasional_ranks),
                 waiting.occasional_ranks.size() == 1 ? " is" : " are each", " late in at most ",
                 waiting.max_late_periods, " of ", periods,
                 steady.empty() ? ", so no single host causes it"
                                : StrCat(", besides the steadily late ", NameRanks(steady)),
                 ". Look for pauses that can fall on any rank, such as garbage collection, logging "
                 "or data loading, and for batches of uneven size.")};
}

// `cost` may be empty.
RankFinding DescribeWaiting(const JobWaiting& waiting, const std::string& cost) {
  const std::string text = StrCat("Waiting for late ranks takes ", Percent(waiting.percent),
                                  " of the job's time", cost.empty() ? "" : ": ", cost, ".");
  const std::string with_totals =
      StrCat(text, " Of ", HumanDuration(waiting.collective_ns), " in ",
             waiting.truncated ? "the ranks' latest " : "", "collectives, ",
             HumanDuration(waiting.wait_ns), " are waiting");
  if (waiting.matters) return {"Waiting", with_totals + "."};
  if (!waiting.has_long_waits) return {"Collectives", text};
  // `report` shows the long waits, and would seem to contradict the first sentence.
  return {"Collectives", with_totals +
                             ", but most of that overlaps with computing, falls at the recording's "
                             "start, or is in kernels that do not end together."};
}

}  // namespace

void AddImbalanceFindings(const JobImbalance& imbalance, const ImbalanceOptions& options,
                          const std::string& job_name, Table& findings) {
  using enum JobImbalance::Verdict;
  const auto add = [&](const RankFinding& finding) {
    findings.rows.push_back({finding.first, StrCat(JobPrefix(job_name), finding.second)});
  };
  const auto cost_of = [&](double share) {
    return GpuHours(share * imbalance.gpu_hours) +
           (options.allocated_gpu_hours > 0 ? " of its allocation" : " within the recording");
  };
  if (imbalance.verdict == kStragglers) {
    const std::string cost = StrCat(Percent(100 * imbalance.loss_share),
                                    " of the job's time: ", cost_of(imbalance.loss_share), ".");
    add({"Stragglers",
         StrCat(imbalance.stragglers, " of ", Counted(std::ssize(imbalance.ranks), "rank"),
                imbalance.stragglers == 1 ? " is" : " are", " slow. ",
                !imbalance.loss_is_replayed ? "If the ranks keep in step, the slowest costs " + cost
                : imbalance.loss_share > 0 ? "By a replay of the job, that costs " + cost
                                           : "By a replay of the job, that costs under 1% of its "
                                             "time now, since something else holds the step up.")});
  } else if (imbalance.verdict == kNoPeers) {
    add({"No peers", "No two timed ranks do the same work, so there is nothing to compare."});
  } else if (imbalance.verdict != kWaiting) {
    add({imbalance.verdict == kUneven ? "Uneven" : "Balanced",
         StrCat(
             "None of ", Counted(imbalance.ranks_with_peers, "rank"),
             " stands out as slow; the slowest takes ", Percent(imbalance.max_slowdown_percent),
             " longer than its peers",
             imbalance.has_much_faster_rank
                 ? StrCat(", and the fastest ", Percent(-imbalance.min_slowdown_percent), " less.")
                 : ".")});
  }
  for (int cause = 0; cause < kStragglerCauses; ++cause) {
    if (!imbalance.by_cause[cause].ranks.empty())
      add(DescribeCause(cause, imbalance.by_cause[cause]));
  }
  if (const JobWaiting& waiting = imbalance.waiting; waiting.latest != nullptr) {
    // With stragglers, the cost is already stated, and a second figure would read as a second loss.
    add(DescribeWaiting(waiting,
                        imbalance.verdict == kWaiting ? cost_of(waiting.percent / 100) : ""));
    if (waiting.matters) add(DescribeLateness(waiting));
  }
  if (const auto& [stages, busiest, percent] = imbalance.pipeline; stages > 1) {
    add({"Pipeline",
         StrCat("The ranks pass work along by sends and receives. Stages differ by design, so "
                "work and waiting are compared only within a stage. ",
                percent < 1
                    ? "No stage computes for longer than the median stage."
                    : StrCat("The busiest stage, on ", NameRanks(busiest), ", computes for ",
                             Percent(percent), " longer than the median stage."))});
  }
  if (const auto& ranks = imbalance.unjudged_ranks;
      imbalance.ranks_with_peers > 0 && !ranks.empty()) {
    add({"Not judged",
         StrCat("No other rank does the work of ", RankOrRanks(ranks), ". Kernels take up to ",
                HumanDuration(imbalance.max_kernel_ns_without_peers), " there, and up to ",
                HumanDuration(imbalance.max_kernel_ns_with_peers), " on the rest.")});
  }
}

}  // namespace purlin
