#include "analysis/waits/rank_calls.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <span>
#include <utility>

#include "analysis/merge/timeline.h"
#include "gpu/kernel_transfers.h"

namespace purlin {
namespace {

// Enough to tell a steady delay from a single one, and few enough that a slice of a recording of
// several unmarked steps holds about a step.
constexpr int64_t kSlices = 8;
// With fewer, the start is too much of the evidence to leave out. Both are judgement.
constexpr size_t kMinStepsToSkipStart = 3;
constexpr size_t kMinCallsToSkipStart = 16;
// Every stored job is matched, at about 60 bytes of scratch space for each call. These keep that
// near 130 MB up to 8,000 ranks, while eight ranks keep a quarter of a million calls each.
constexpr size_t kMaxCallsOfJob = size_t{1} << 21;
constexpr size_t kMinCallsKept = 256;

// When the GPU computed, in order and apart. With a null `gpu`, every event counts.
std::vector<Interval> ComputingTimes(const Activity& activity, int64_t gpu) {
  std::vector<Interval> times;
  for (const GpuEvent& event : activity.events) {
    if (event.work != KernelWork::kCompute || (gpu != kNullInt && event.gpu != gpu)) continue;
    if (!times.empty() && event.start <= times.back().end) {
      times.back().end = std::max(times.back().end, event.end);
    } else {
      times.push_back({event.start, event.end});
    }
  }
  return times;
}

void SetExposedTimes(std::span<const Interval> computing, std::vector<CollectiveCall*> calls) {
  std::ranges::stable_sort(calls, {}, &CollectiveCall::end);
  std::vector<Interval> taken;  // by earlier calls; in order, and apart
  for (CollectiveCall* call : calls) {
    int64_t start = call->start;
    const auto later = std::ranges::lower_bound(computing, call->end, {}, &Interval::start);
    if (later != computing.begin()) start = std::clamp(std::prev(later)->end, start, call->end);
    Interval joined = {start, call->end};
    call->exposed_ns = call->end - start;
    for (; !taken.empty() && taken.back().end > start; taken.pop_back()) {
      call->exposed_ns -= taken.back().end - std::max(taken.back().start, start);
      joined.start = std::min(joined.start, taken.back().start);
    }
    taken.push_back(joined);
  }
}

// Steps are marked as warm-up by their GPU time, in which a pause before a step's first launch
// lengthens the step before it. That is lateness to be judged, and the host's time tells them
// apart. A tenth is what makes a step warm-up (Summary.steady_steps).
int32_t FirstJudgedStep(std::span<const Step> steps) {
  int64_t usual_host_ns = 0;
  for (const Step& step : steps.subspan(steps.size() / 2)) {
    usual_host_ns = std::max(usual_host_ns, step.totals.host_ns());
  }
  int32_t first = steps.size() >= kMinStepsToSkipStart ? 1 : 0;
  while (first < std::ssize(steps) && steps[first].warm_up &&
         steps[first].totals.host_ns() - usual_host_ns > usual_host_ns / 10) {
    ++first;
  }
  return first;
}

int64_t ShareOf(int64_t nanoseconds, size_t part, size_t whole) {
  return static_cast<int64_t>(static_cast<double>(nanoseconds) * static_cast<double>(part) /
                              static_cast<double>(whole));
}

// Only the calls from `first_kept` on get a period. Returns no periods if none of them is in a step
// that is judged.
pb::RankWaits CutIntoSteps(std::span<CollectiveCall* const> calls, size_t first_kept,
                           std::span<const int64_t> judged_step_ns) {
  struct Counts {
    size_t all = 0;
    std::vector<CollectiveCall*> kept;
  };
  std::map<int32_t, Counts> by_step;
  for (size_t i = 0; i < calls.size(); ++i) {
    const int32_t step = std::exchange(calls[i]->period, -1);
    if (step < 0) continue;
    ++by_step[step].all;
    if (i >= first_kept) by_step[step].kept.push_back(calls[i]);
  }
  pb::RankWaits waits;
  if (by_step.empty()) return waits;
  waits.set_periods_are_steps(true);
  // Steps without any call count too, as with gradient accumulation.
  for (int32_t step = 0; step < std::ssize(judged_step_ns); ++step) {
    const auto found = by_step.find(step);
    int64_t length = judged_step_ns[step];
    if (found != by_step.end()) {
      const auto& [all, kept] = found->second;
      if (kept.empty()) continue;
      for (CollectiveCall* call : kept) call->period = waits.periods();
      length = ShareOf(length, kept.size(), all);
    } else if (first_kept > 0 && waits.periods() == 0) {
      continue;
    }
    waits.set_periods(waits.periods() + 1);
    waits.set_judged_ns(waits.judged_ns() + length);
  }
  return waits;
}

pb::RankWaits CutIntoSlices(std::span<CollectiveCall* const> calls, size_t first_kept,
                            int64_t elapsed_ns) {
  std::span<CollectiveCall* const> judged = calls.subspan(first_kept);
  elapsed_ns = ShareOf(elapsed_ns, judged.size(), calls.size());
  if (first_kept == 0 && calls.size() >= kMinCallsToSkipStart) {
    elapsed_ns -= calls[0]->exposed_ns;
    judged = calls.subspan(1);
  }
  const int64_t slices = std::min(kSlices, std::ssize(judged));
  for (int64_t i = 0; i < std::ssize(judged); ++i) {
    judged[i]->period = static_cast<int32_t>(i * slices / std::ssize(judged));
  }
  pb::RankWaits waits;
  waits.set_periods(static_cast<int32_t>(slices));
  waits.set_judged_ns(elapsed_ns);
  return waits;
}

void AddExchanges(const RankCollectives& gpu, std::span<CollectiveCall* const> calls,
                  Exchanges& exchanges) {
  std::vector<int64_t> calls_of_kind(gpu.kinds.size());
  for (const CollectiveCall* call : calls) ++calls_of_kind[call->kind];
  for (size_t i = 0; i < gpu.kinds.size(); ++i) {
    if (gpu.kinds[i].IsPointToPoint() && gpu.kinds[i].name != kOneSided)
      exchanges.count += calls_of_kind[i];
  }
  for (const PeerCall& call : gpu.peer_calls) {
    if (exchanges.first == Exchanges::Direction::kUnknown) {
      exchanges.first = call.sends ? Exchanges::Direction::kSend : Exchanges::Direction::kReceive;
    }
    // Where every rank sends to every other, all peers would take the square of the ranks.
    if (call.peer >= 0 && call.peer < kMaxRanks && exchanges.peers.size() <= kMaxPeersInChain)
      exchanges.peers.insert(call.peer);
  }
}

std::vector<CollectiveCall*> CallsByEvent(RankCollectives& gpu) {
  std::vector<CollectiveCall*> calls;
  for (CollectiveSequence& sequence : gpu.sequences) {
    for (CollectiveCall& call : sequence.calls) calls.push_back(&call);
  }
  std::ranges::sort(calls, {}, &CollectiveCall::event);
  return calls;
}

}  // namespace

RecordedCalls RecordedCalls::Of(const JobShards& job, const Rank& rank, const Activity& activity,
                                const RankSteps& steps, int64_t elapsed_ns) {
  RecordedCalls out = {.elapsed_ns = elapsed_ns};
  const int32_t first_step = FirstJudgedStep(steps.steps);
  for (const Step& step : std::span(steps.steps).subspan(first_step))
    out.judged_step_ns.push_back(step.totals.timeline().elapsed_ns());
  for (RankCollectives& gpu : RankCollectives::Of(job, rank, activity)) {
    const std::vector<CollectiveCall*> calls = CallsByEvent(gpu);
    if (calls.empty()) continue;
    AddExchanges(gpu, calls, out.exchanges);
    gpu.peer_calls = {};  // so that the matcher spends nothing on pairing them
    // The matcher keeps each distinct kind of the whole job, and sizes that may differ between
    // members, as in an all-to-all among experts, would make one for every call.
    for (CollectiveKind& kind : gpu.kinds) {
      if (kind.CommonElements() == kNullInt) kind.elements_in = kind.elements_out = kNullInt;
    }
    SetExposedTimes(ComputingTimes(activity, gpu.gpu), calls);
    for (CollectiveCall* call : calls) {
      const int32_t step = steps.steps.empty() ? kNoStep : steps.of_event[call->event];
      if (step != kNoStep && step >= first_step) call->period = step - first_step;
    }
    out.gpus.push_back(std::move(gpu));
  }
  return out;
}

RankCalls RankCalls::Of(RecordedCalls recorded, size_t ranks_of_job) {
  const size_t max_calls = std::max(kMinCallsKept, kMaxCallsOfJob / ranks_of_job);
  RankCalls out = {.exchanges = std::move(recorded.exchanges)};
  for (RankCollectives& gpu : recorded.gpus) {
    const std::vector<CollectiveCall*> calls = CallsByEvent(gpu);
    // The latest calls are kept, since they are the furthest from warm-up.
    const size_t first_kept = calls.size() - std::min(calls.size(), max_calls);
    pb::RankWaits waits = CutIntoSteps(calls, first_kept, recorded.judged_step_ns);
    if (waits.periods() == 0) waits = CutIntoSlices(calls, first_kept, recorded.elapsed_ns);
    waits.set_truncated(first_kept > 0);
    const uint32_t first_event = calls[first_kept]->event;
    for (CollectiveSequence& sequence : gpu.sequences) {
      std::erase_if(sequence.calls,
                    [&](const CollectiveCall& call) { return call.event < first_event; });
    }
    out.gpus.push_back({std::move(gpu), std::move(waits)});
  }
  return out;
}

}  // namespace purlin
