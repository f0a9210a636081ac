#include "ingest/capture/torch_capture.h"

#include <algorithm>
#include <set>

#include "base/numbers.h"
#include "base/strings.h"
#include "proto/capture_limits.h"

namespace purlin {
namespace {

constexpr int64_t kOneSecond = 1'000'000;
// Enough to see a cycle of three optimisers twice. A probe that shows no step is made longer.
constexpr int kProbeCalls = 6;
// Three of a WGAN's turns. A part of such a turn can look like several steps of one call, and each
// capture of the job would then have steps of another length.
constexpr int kLongProbeCalls = 18;
// The exit guard must be able to count to the end of any request (purlin_exit_guard.py).
constexpr int kMaxCalls = 16 * (kMaxCaptureSteps + 1);
// The period of the multiple, over the time that telling all ranks takes. It also covers steps that
// are up to this much faster than the probe's, which the profiler slows.
constexpr int64_t kPeriodMargin = 3;
// Kineto writes a trace at its next tick, which comes once a second.
constexpr int64_t kWritingMicros = 3 * kOneSecond / 2;
// Ranks on one node start apart about once in five tries, and hardly ever at a second try, which
// comes just after a multiple. If they still do, they are not in lockstep.
constexpr int kMaxTries = 2;
// A job whose steps have stopped, as for an evaluation, is waited for this long, by judgement.
constexpr int64_t kStallMicros = 600 * kOneSecond;
// Every operator of a window stays in the job's memory until it ends, whatever an order says.
constexpr Milliseconds kMaxTorchWindow = std::chrono::seconds(5);

int64_t SlowestPoll(const TorchProcesses& processes) {
  int64_t slowest = 0;
  for (const auto& process : processes) slowest = std::max(slowest, process->poll_micros());
  return slowest;
}

size_t CountPlaces(const TorchProcesses& processes) {
  std::set<int> ranks;
  for (const auto& process : processes) ranks.insert(RankPlace::Of(process->process()).rank);
  return ranks.size();
}

bool HasAllRanks(const TorchProcesses& ranks) {
  std::vector<JobProcess> processes;
  processes.reserve(ranks.size());
  for (const auto& rank : ranks) processes.push_back(rank->process());
  return AreAllRanks(processes);
}

TorchProcesses SampleOf(TorchProcesses processes, int sample) {
  std::erase_if(processes, [&](const auto& process) {
    return !RankPlace::Of(process->process()).IsSampled(sample);
  });
  return processes;
}

// Those of other nodes may poll at Kineto's own pace.
int64_t TellingMicros(const TorchProcesses& ranks, std::optional<Milliseconds> relay) {
  const bool relayed = relay && !HasAllRanks(ranks);
  return SlowestPoll(ranks) + kWritingMicros + (relayed ? InMicros(*relay) : 0);
}

}  // namespace

TorchProcesses PossibleRanks(TorchProcesses all) {
  std::erase_if(all, [](const auto& process) { return process->IsHelper(); });
  const auto by_torchrun = [](const auto& each) { return IsStartedByTorchrun(each->process()); };
  if (std::ranges::any_of(all, by_torchrun)) std::erase_if(all, std::not_fn(by_torchrun));
  return all;
}

TorchCapture::TorchCapture(TorchCaptureOptions options)
    : options_(std::move(options)), probe_calls_(kProbeCalls) {}

TorchCapture::TorchCapture(TorchCaptureOptions options, pb::CaptureOrder order)
    : options_(std::move(options)), stage_(Stage::kOrder), order_(std::move(order)) {}

TorchCapture::~TorchCapture() {
  for (const auto& process : asked_) process->Withdraw();
}

bool TorchCapture::IsOnlyAsking() const {
  return stage_ == Stage::kProbe && !inspected_.valid() &&
         std::ranges::all_of(asked_, [](const auto& each) { return each->progress().began == 0; });
}

std::string TorchCapture::Doing() const {
  if (IsOnlyAsking()) return "waiting for a step of its optimiser";
  if (stage_ == Stage::kProbe) return "measuring its steps";
  if (stage_ == Stage::kMark) return "finding a step at which all ranks can start";
  return order_->has_window() ? "recording a window, since it has no optimiser" : "recording steps";
}

void TorchCapture::Advance(const TorchProcesses& ranks, int64_t now) {
  if (result_) return;
  if (inspected_.valid()) {
    if (inspected_.wait_for(Milliseconds(0)) == std::future_status::ready)
      Conclude(ranks, inspected_.get(), now);
    return;
  }
  if (stage_ == Stage::kOrder && asked_.empty()) Follow(ranks);
  if (IsOnlyAsking() && !ranks.empty()) return KeepProbing(ranks, now);
  if (IsRoundOver(now)) CollectTraces();
}

void TorchCapture::Ask(const TorchProcesses& processes, const TraceRequest& request,
                       int64_t deadline) {
  for (const auto& process : asked_) process->Withdraw();
  asked_ = processes;
  request_ = request;
  for (const auto& process : asked_) process->Ask(request, deadline, options_.needs_guard);
}

void TorchCapture::KeepProbing(const TorchProcesses& ranks, int64_t now) {
  const TorchProcesses sample = SampleOf(ranks, options_.sampled_ranks);
  int64_t youngest = 0;
  for (const auto& process : ranks) youngest = std::max(youngest, process->imported());
  const bool may_lack_optimiser =
      now >= std::max(youngest + InMicros(options_.patience), next_window_probe_);
  // A lone rank has nobody to agree with, so its probe can be the capture.
  const bool alone = HasAllRanks(ranks) && CountPlaces(ranks) == 1 && !options_.budget;
  const TraceRequest request = {.calls = std::max(probe_calls_, alone ? options_.steps + 1 : 0),
                                .window = Milliseconds(may_lack_optimiser ? 1000 : 0),
                                .detail = options_.detail};
  // A request that Kineto holds keeps its name, so those who have one are not asked anew.
  for (const auto& process : sample) {
    if (std::ranges::count(asked_, process) == 0) {
      asked_.push_back(process);
      process->Ask(request, INT64_MAX, options_.needs_guard);
    }
    process->Amend(request);
  }
  std::erase_if(asked_, [&](const auto& process) {
    if (std::ranges::count(sample, process) > 0) return false;
    process->Withdraw();
    return true;
  });
  request_ = request;
  awaited_ = CountPlaces(sample);
  give_up_ = now + 4 * SlowestPoll(sample) + 10 * kOneSecond;
}

// Some of those who were asked may be no ranks, and will never begin.
bool TorchCapture::IsRoundOver(int64_t now) const {
  size_t done = 0;
  int64_t enough = 0;  // by then, any rank would have begun
  bool waiting = false;
  for (const auto& process : asked_) {
    const TraceProgress& progress = process->progress();
    if (progress.began != 0 && progress.ended == 0 && now < progress.began + kStallMicros)
      return false;
    waiting = waiting || (progress.began == 0 && !process->has_ended());
    if (progress.began != 0 && ++done == 1)
      enough = std::max(progress.ended, progress.began + SlowestPoll(asked_) + kOneSecond);
  }
  return !waiting || now > give_up_ || (done >= awaited_ && now > enough);
}

void TorchCapture::CollectTraces() {
  std::vector<Traced> traces;
  for (const auto& process : asked_) {
    const TraceProgress progress = process->progress();
    process->Withdraw();
    if (progress.began != 0) traces.push_back({process, progress, TraceFacts()});
  }
  asked_.clear();
  // Copies, since this thread goes on observing the processes.
  std::vector<JobProcess> owners;
  owners.reserve(traces.size());
  for (const Traced& each : traces) owners.push_back(each.source->process());
  // Of a mark, only the time counts.
  const InspectTrace inspect = stage_ == Stage::kMark ? nullptr : options_.inspect;
  inspected_ = std::async(std::launch::async, [inspect, owners, all = std::move(traces)]() mutable {
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i].progress.was_cut) {
        all[i].facts = FailedPrecondition(
            "the recording was cut to spare its memory, since its optimiser was not called for too "
            "long, as in an evaluation");
      } else if (all[i].progress.trace == nullptr) {
        all[i].facts = FailedPrecondition(
            "PyTorch did not finish its trace: the process ended, its steps stopped, it started a "
            "profiler of its own, or the disk is full");
      } else if (inspect) {
        all[i].facts = inspect(owners[i], all[i].progress.trace->path());
      }
    }
    return std::move(all);
  });
}

void TorchCapture::Conclude(const TorchProcesses& ranks, std::vector<Traced> traces, int64_t now) {
  int64_t longest = 0;
  std::string why = ranks.empty()
                        ? "it ended before it could be recorded"
                        : "it did not start to record in time; it may have ended or paused, "
                          "or it may run a profiler of its own";
  for (const Traced& each : traces) {
    if (!each.facts.ok()) why = MessageOf(each.facts.status());
    longest = std::max(
        longest, each.facts.ok() ? each.facts->micros : each.progress.ended - each.progress.began);
  }
  recorded_micros_ += longest;
  std::erase_if(traces, [](const Traced& each) { return !each.facts.ok(); });
  if (traces.empty()) return Fail(why);
  switch (stage_) {
    case Stage::kProbe:
      return AfterProbe(ranks, std::move(traces), now);
    case Stage::kMark:
      return OrderSteps(ranks, traces[0].progress.began, now);
    case Stage::kOrder:
      return AfterOrder(ranks, std::move(traces), now);
  }
}

void TorchCapture::AfterProbe(const TorchProcesses& ranks, std::vector<Traced> traces,
                              int64_t now) {
  const auto any = [&](int64_t TraceFacts::* count) {
    return std::ranges::any_of(traces, [&](const Traced& each) { return *each.facts.*count > 0; });
  };
  if (any(&TraceFacts::steps)) {
    std::erase_if(traces, [](const Traced& each) { return each.facts->steps == 0; });
    probes_ = std::move(traces);
    const TraceFacts probe = *probes_[0].facts;
    if (probe.irregular != 0 && request_.calls < kLongProbeCalls) {
      probe_calls_ = kLongProbeCalls;
      return;
    }
    // Nearly every recording on a GPU lacks the last kernels of its last step.
    const bool is_capture = !options_.budget && probes_.size() == 1 && CountPlaces(ranks) <= 1 &&
                            HasAllRanks(ranks) && probe.steps == options_.steps &&
                            probe.steps_ahead <= 1 && probe.steps_ahead < probe.steps;
    if (!is_capture) return PlanSteps(ranks, probe, now);
    order_.emplace().set_time(now);
    return Finish(probes_, "");
  }
  if (any(&TraceFacts::calls)) {
    probe_calls_ = 2 * request_.calls;
    if (probe_calls_ > kMaxCalls) return Fail("its optimisers are called in no order that repeats");
    if (options_.budget && recorded_micros_ >= InMicros(*options_.budget))
      Fail("its budget was used up before its optimisers were seen to repeat");
  } else if (any(&TraceFacts::operators)) {
    std::erase_if(traces, [](const Traced& each) { return each.facts->operators == 0; });
    probes_ = std::move(traces);
    OrderWindow(ranks, now);
  } else if (options_.gives_up_if_idle) {
    Fail("it has never called an optimiser, and ran no operator of PyTorch while it was watched");
  } else {
    // It is still starting. Each window that finds nothing makes the pause before the next longer.
    int64_t age = InMicros(options_.patience);
    for (const auto& process : ranks) age = std::max(age, now - process->imported());
    next_window_probe_ = now + age / 2;
  }
}

void TorchCapture::PlanSteps(const TorchProcesses& ranks, const TraceFacts& probe, int64_t now) {
  const int64_t step_micros = std::max<int64_t>(probe.step_micros, 10);
  // The call at which the recording starts is not in it, so it has one turn more than steps.
  // It also goes on until the GPU has caught up with those steps.
  const int64_t steps = std::min<int64_t>(options_.steps + probe.steps_ahead, kMaxCaptureSteps);
  int64_t turns = std::min<int64_t>(steps + 1, kMaxCalls / probe.calls_per_step);
  if (options_.budget)
    turns = std::min(turns, (InMicros(*options_.budget) - recorded_micros_) / step_micros);
  if (turns < 2) return Fail("one of its steps takes longer than what is left of its budget");
  const bool alone = probes_.size() == 1 && HasAllRanks(ranks) && CountPlaces(ranks) == 1;
  // Ranks may be a step apart, and a mark takes another.
  const int64_t period_steps =
      alone ? 1 : kPeriodMargin * TellingMicros(ranks, options_.relay) / step_micros + 4;
  period_micros_ = period_steps * step_micros;
  apart_micros_ = std::max(period_micros_ / (2 * kPeriodMargin), 3 * step_micros / 2);
  plan_.set_iterations(static_cast<int>(turns * probe.calls_per_step));
  plan_.set_round_up(
      static_cast<int>(std::min<int64_t>(period_steps * probe.calls_per_step, 1 << 30)));
  if (!options_.relay || HasAllRanks(ranks)) return OrderSteps(ranks, 0, now);
  stage_ = Stage::kMark;
  Ask({probes_[0].source}, {.calls = 1, .round_up = plan_.round_up()}, INT64_MAX);
  awaited_ = 1;
  give_up_ = now + period_micros_ + kStallMicros;
  recorded_micros_ += step_micros;
  if (!options_.settles_for_probe) probes_.clear();
}

void TorchCapture::OrderSteps(const TorchProcesses& ranks, int64_t last_multiple, int64_t now) {
  order_.emplace();
  order_->set_time(now);
  *order_->mutable_steps() = plan_;
  order_->mutable_steps()->set_last_multiple(last_multiple);
  order_->set_deadline(last_multiple == 0 ? now + TellingMicros(ranks, {}) + 3 * period_micros_
                                          : last_multiple + period_micros_ * 3 / 4);
  Follow(ranks);
}

void TorchCapture::OrderWindow(const TorchProcesses& ranks, int64_t now) {
  order_.emplace();
  order_->set_time(now);
  order_->set_deadline(now + TellingMicros(ranks, options_.relay) + kOneSecond);
  order_->mutable_window()->set_start(order_->deadline());
  order_->mutable_window()->set_milliseconds(
      std::min(options_.window, options_.budget.value_or(options_.window)).count());
  Follow(ranks);
}

void TorchCapture::Follow(const TorchProcesses& ranks) {
  stage_ = Stage::kOrder;
  TraceRequest request = {.detail = options_.detail};
  if (order_->has_steps()) {
    request.calls = std::clamp(order_->steps().iterations(), 1, kMaxCalls);
    request.round_up = std::max(order_->steps().round_up(), 1);
    give_up_ = order_->deadline() + kStallMicros;
  } else {
    request.window_start = order_->window().start();
    request.window =
        std::clamp(Milliseconds(order_->window().milliseconds()), Milliseconds(1), kMaxTorchWindow);
    give_up_ = request.window_start + 5 * kOneSecond;
  }
  Ask(SampleOf(ranks, options_.sampled_ranks), request, order_->deadline());
  awaited_ = std::max(CountPlaces(asked_), probes_.size());
}

void TorchCapture::AfterOrder(const TorchProcesses& ranks, std::vector<Traced> traces,
                              int64_t now) {
  // A process that launches nothing beside others that do is a front end.
  const bool has_kernels =
      std::ranges::any_of(traces, [](const Traced& each) { return each.facts->kernels > 0; });
  std::erase_if(traces, [&](const Traced& each) {
    if (order_->has_steps()) return each.facts->steps == 0;
    return (has_kernels ? each.facts->kernels : each.facts->operators) == 0;
  });
  if (traces.empty()) return Fail("it ended or paused as the recording began");

  const auto began = [](const Traced& each) { return each.progress.began; };
  const auto [first, last] = std::ranges::minmax(traces, {}, began);
  const int64_t mark = order_->steps().last_multiple();
  bool apart = false;
  if (mark != 0) {
    // A rank that missed a multiple began two periods after the mark, and was told after one.
    apart = std::ranges::any_of(traces, [&](const Traced& each) {
      return 2 * (each.progress.told - mark) > began(each) - mark;
    });
  } else if (order_->has_steps() && apart_micros_ > 0) {
    apart = began(last) - began(first) > apart_micros_;
    if (apart && ++tries_ < kMaxTries && !ranks.empty()) {
      probes_ = std::move(traces);
      return OrderSteps(ranks, 0, now);
    }
  }
  Finish(traces, apart ? "some ranks may have recorded other steps than the rest" : "");
}

void TorchCapture::Finish(const std::vector<Traced>& traces, const std::string& warning) {
  std::vector<JobProcess> processes;
  processes.reserve(traces.size());
  for (const Traced& each : traces) processes.push_back(each.source->process());
  const std::vector<RankPlace> places = DistinctPlaces(processes);
  std::vector<RecordedRank> recorded;
  recorded.reserve(traces.size());
  for (size_t i = 0; i < traces.size(); ++i)
    recorded.push_back(
        {processes[i], places[i], traces[i].progress.trace, *traces[i].facts, warning});
  result_ = std::move(recorded);
}

void TorchCapture::Fail(std::string_view why) {
  if (!options_.settles_for_probe || probes_.empty()) {
    result_ = FailedPrecondition("%s", std::string(why));
    return;
  }
  // The ranks began their probes at different steps, and must not be matched with each other.
  const bool several = probes_.size() > 1;
  const auto rank = [](const Traced& each) { return RankPlace::Of(each.source->process()).rank; };
  Finish({std::ranges::min(probes_, {}, rank)},
         StrCat("this is only a first, short recording", several ? " of one rank" : "",
                ", and not the one that was asked for: ", why));
}

}  // namespace purlin
