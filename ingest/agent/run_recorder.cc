#include "ingest/agent/run_recorder.h"

#include <sys/statvfs.h>

#include <algorithm>

#include "base/digest.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "proto/capture_limits.h"

namespace purlin {
namespace {

// After a capture has failed, the policy tries again this soon, if its period is longer.
constexpr Milliseconds kRetryPause = std::chrono::minutes(5);

}  // namespace

RunRecorder::RunRecorder(const RecordingPolicy& policy, std::string root, RunIdentity identity,
                         pb::RunRecord record)
    : policy_(policy),
      root_(std::move(root)),
      identity_(std::move(identity)),
      record_(std::move(record)) {}

void RunRecorder::Advance(RunCircumstances circumstances) {
  present_ = std::move(circumstances);
  const bool polls = !present_.torch.empty();
  present_.torch = PossibleRanks(std::move(present_.torch));
  ranks_ = polls ? std::vector<JobProcess>() : present_.others;
  for (const auto& process : present_.torch) ranks_.push_back(process->process());
  if (!ranks_.empty()) {
    example_ = ranks_[0];
    record_.set_recorder(polls ? "pytorch" : "rocprofv3");
    record_.set_last_seen(present_.now);
    if (record_.first_seen() == 0) record_.set_first_seen(present_.now);
  }
  record_.set_processes(static_cast<int>(ranks_.size()));

  // It may have led only because torchrun had not yet started its ranks. A user comes first, too.
  if (torch_ && !following_ && torch_->IsOnlyAsking() && !ranks_.empty() &&
      (!Leads() || (!serving_request_ && !requests_.empty()))) {
    torch_.reset();
  }
  // A capture's name has its time to the second.
  if (!IsRecording() && present_.now > order_.time() + 1'000'000) Decide();
  if (torch_) {
    torch_->Advance(present_.torch, present_.now);
    if (torch_->order()) NoteOrder(*torch_->order());
    record_.set_state(torch_->Doing());
    if (const auto& result = torch_->result())
      Conclude(result->ok() ? KeepTraces(**result) : result->status(), torch_->recorded_micros());
  } else if (attached_) {
    NoteOrder(attached_->order());
    record_.set_state("recording a window");
    if (const auto outcome = attached_->Advance(ranks_, present_.now))
      Conclude(*outcome, order_.window().milliseconds() * 1000);
  }
}

bool RunRecorder::Leads() const {
  return std::ranges::any_of(ranks_, [](const JobProcess& process) {
    return RankPlace::Of(process).rank == 0 || process.Variable("SLURM_JOB_NUM_NODES") == "1";
  });
}

bool RunRecorder::HasAllRanksHere() const {
  return example_.Variable("SLURM_JOB_NUM_NODES") == "1" || AreAllRanks(ranks_);
}

Milliseconds RunRecorder::Setting(const char* variable, Milliseconds otherwise) const {
  const std::optional<int64_t> seconds = ParseInt(example_.Variable(variable));
  return seconds && *seconds >= 0 && *seconds <= INT32_MAX ? std::chrono::seconds(*seconds)
                                                           : otherwise;
}

absl::Status RunRecorder::CanAttach() {
  // A look locks the process's memory map and asks its file systems, which a job must not feel.
  constexpr Milliseconds kLookPause = std::chrono::minutes(1);
  const bool is_asked = !requests_.empty() || heard_order_;
  if (is_asked || example_.pid != looked_at_ || present_.now >= next_look_) {
    attachable_ = policy_.recorder->CanRecord(example_);
    looked_at_ = example_.pid;
    // A young process may still be loading its libraries.
    const int64_t age = present_.now - record_.first_seen();
    next_look_ = present_.now + std::min(age, InMicros(kLookPause));
  }
  return attachable_;
}

absl::Status RunRecorder::Obstacle() {
  if (ranks_.empty()) return FailedPrecondition("it has ended");
  const std::string consent = example_.Variable("PURLIN_RECORD");
  if (consent != "policy" && consent != "request")
    return FailedPrecondition("its PURLIN_RECORD is neither 'policy' nor 'request'");
  // A batch script may set this after the prolog has given its consent.
  for (const char* refusal : {"0", "off", "no", "false"}) {
    if (example_.Variable("PURLIN_PROFILE") == refusal)
      return FailedPrecondition("the user set PURLIN_PROFILE=%s", refusal);
  }
  if (present_.torch.empty()) {
    RETURN_IF_ERROR(CanAttach());
  } else if (!policy_.unguarded && std::ranges::none_of(present_.torch, &TorchProcess::IsGuarded)) {
    return absl::UnavailableError(
        "it has not loaded the exit guard, without which PyTorch crashes if it ends while it is "
        "recorded. That needs PyTorch 2.5 or later, the folder of KINETO_IPC_SOCKET_DIR on its "
        "PYTHONPATH, and the guard in that folder when it imported torch");
  }
  struct statvfs disk{};
  if (statvfs(root_.c_str(), &disk) != 0) return SystemError(errno, root_);
  if (static_cast<double>(disk.f_bavail) * static_cast<double>(disk.f_frsize) <
      policy_.free_mb * 1e6) {
    return FailedPrecondition("the capture folder's disk has less room than --record-free-mb");
  }
  return absl::OkStatus();
}

std::string RunRecorder::WhyNotDue() const {
  if (example_.Variable("PURLIN_RECORD") != "policy") return "it is recorded only on request";
  if (static_cast<double>(Checksum(identity_.allocation) % 10'000) >= policy_.percent * 100)
    return "it is not among the --record-percent of jobs";
  if (present_.spent >= policy_.budget) return "it has used up its --record-budget";
  if (record_.captures() > 0 && policy_.period.count() == 0) return "it has had its one capture";
  const int64_t due = std::max(
      {next_try_, record_.first_seen() + InMicros(Setting("PURLIN_DELAY_SECONDS", policy_.delay)),
       record_.last_capture() + InMicros(policy_.period)});
  if (present_.now < due) return StrCat("its next capture is due at ", FormatMoment(due));
  if (!present_.server.ok() && !HasAllRanksHere())
    return StrCat("its other nodes cannot be told to record: ", MessageOf(present_.server));
  return "";
}

void RunRecorder::Decide() {
  const absl::Status obstacle = Obstacle();
  const std::optional<pb::CaptureOrder> order = std::exchange(heard_order_, std::nullopt);
  following_ = order && obstacle.ok() && !Leads() && present_.now < order->deadline();
  if (following_ && !present_.torch.empty()) {
    torch_ = std::make_unique<TorchCapture>(TorchOptions(), *order);
  } else if (following_ && order->has_window()) {
    attached_ = std::make_unique<AttachedCapture>(policy_, root_, *order);
  }
  if (following_) return;

  // The guard is loaded at the end of `import torch`, which can take a minute on a shared disk.
  const bool may_be_importing =
      absl::IsUnavailable(obstacle) && present_.now < record_.first_seen() + 60'000'000;
  serving_request_ = !requests_.empty() && !may_be_importing;
  if (serving_request_ && !obstacle.ok()) return Conclude(obstacle, 0);
  std::string state;
  if (ranks_.empty()) {
    state = "it has ended";
  } else if (!obstacle.ok()) {
    state = StrCat("it is left alone: ", MessageOf(obstacle));
  } else if (!serving_request_) {
    state = Leads() ? WhyNotDue() : "it is recorded when the node with its rank 0 says so";
  }
  if (state.empty()) return Lead();
  if (!last_failure_.empty()) StrAppend(&state, "; the last try failed: ", last_failure_);
  record_.set_state(Printable(state));
}

TorchCaptureOptions RunRecorder::TorchOptions() const {
  TorchCaptureOptions options = {.steps = policy_.steps,
                                 .patience = policy_.patience,
                                 .window = Setting("PURLIN_WINDOW_SECONDS", policy_.window),
                                 .sampled_ranks = policy_.ranks,
                                 .needs_guard = !policy_.unguarded,
                                 .gives_up_if_idle = serving_request_,
                                 .inspect = policy_.inspect};
  if (example_.Variable("SLURM_JOB_NUM_NODES") != "1") options.relay = present_.relay;
  if (!serving_request_) {
    options.budget = policy_.budget - present_.spent;
  } else if (requests_[0].steps() > 0) {
    options.steps = std::min(requests_[0].steps(), kMaxCaptureSteps);
  }
  return options;
}

void RunRecorder::Lead() {
  const TorchCaptureOptions options = TorchOptions();
  if (!present_.torch.empty()) {
    torch_ = std::make_unique<TorchCapture>(options);
    return;
  }
  pb::CaptureOrder order;
  const Milliseconds length = std::min(options.window, options.budget.value_or(options.window));
  order.set_time(present_.now);
  order.mutable_window()->set_start(present_.now +
                                    (HasAllRanksHere() ? 0 : InMicros(present_.relay)));
  order.mutable_window()->set_milliseconds(length.count());
  order.set_deadline(order.window().start() + InMicros(length) / 2);
  NoteOrder(order);
  attached_ = std::make_unique<AttachedCapture>(policy_, root_, order_);
}

void RunRecorder::NoteOrder(const pb::CaptureOrder& order) {
  if (order.time() == order_.time()) return;
  order_ = order;
  if (following_) return;
  order_.set_run(identity_.key);
  const int64_t since = std::max(record_.first_seen(), record_.last_capture());
  order_.set_hours(static_cast<double>(present_.now - since) / 3.6e9);
  unsent_order_ = !HasAllRanksHere();
}

absl::Status RunRecorder::KeepTraces(const std::vector<RecordedRank>& ranks) const {
  for (const RecordedRank& rank : ranks) {
    // The sample was drawn before places were divided among the processes that share one.
    const RankPlace stated = RankPlace::Of(rank.process);
    const int sampled = stated.SampledRanks(policy_.ranks) * (rank.place.ranks / stated.ranks);
    const CaptureNotes notes = {.place = rank.place,
                                .sampled_ranks = sampled < rank.place.ranks ? sampled : 0,
                                .by_pytorch = true,
                                .uses_gpu = rank.facts.kernels > 0,
                                .warning = rank.warning};
    ASSIGN_OR_RETURN(const UserFolder folder, BeginCapture(root_, rank.process, order_, notes));
    RETURN_IF_ERROR(rank.trace->folder->Move(rank.trace->name, folder, "trace.pt.trace.json"));
    RETURN_IF_ERROR(MarkCaptureDone(folder));
  }
  return absl::OkStatus();
}

void RunRecorder::Conclude(const absl::Status& outcome, int64_t recorded_micros) {
  last_failure_ = Printable(MessageOf(outcome));
  record_.set_recorded_micros(record_.recorded_micros() + recorded_micros);
  if (outcome.ok()) {
    record_.set_captures(record_.captures() + 1);
    record_.set_last_capture(present_.now);
  }
  const Milliseconds pause = policy_.period.count() > 0 ? policy_.period : kRetryPause;
  next_try_ = outcome.ok() ? 0 : present_.now + InMicros(std::min(pause, kRetryPause));
  if (std::exchange(serving_request_, false)) {
    pb::CaptureAnswer& answer = unsent_answers_.emplace_back(AnswerTo(requests_[0]));
    answer.set_state(outcome.ok() ? pb::CaptureAnswer::RECORDED : pb::CaptureAnswer::FAILED);
    answer.set_note(last_failure_);
    if (outcome.ok()) answer.set_job(JobOfOrder(example_, order_).value_or(""));
    requests_.pop_front();
  }
  unsent_order_ = unsent_order_ && outcome.ok();
  // Last, since `outcome` may lie within them.
  torch_.reset();
  attached_.reset();
}

pb::CaptureAnswer RunRecorder::AnswerTo(const pb::CaptureRequest& request) const {
  pb::CaptureAnswer answer;
  answer.set_request(request.id());
  answer.set_run(identity_.key);
  answer.set_note(record_.state());
  return answer;
}

void RunRecorder::Hear(const pb::CheckInResponse& response) {
  for (const pb::CaptureOrder& order : response.orders()) {
    if (order.run() == identity_.key && order.time() > order_.time()) heard_order_ = order;
  }
  for (const pb::CaptureRequest& request : response.requests()) {
    const bool is_meant = std::ranges::count(identity_.scheduler_ids, request.scheduler_id()) > 0;
    if (!is_meant || !Leads() || !known_requests_.insert(request.id()).second) continue;
    requests_.push_back(request);
    unsent_answers_.push_back(AnswerTo(request));
    unsent_answers_.back().set_note("");
  }
}

void RunRecorder::Tell(pb::CheckInRequest& call) const {
  call.add_runs(identity_.key);
  if (unsent_order_) *call.add_orders() = order_;
  for (const pb::CaptureAnswer& answer : unsent_answers_) *call.add_answers() = answer;
  // By these, the user sees that the agent is still at work.
  if (unsent_answers_.empty()) {
    for (const pb::CaptureRequest& request : requests_) *call.add_answers() = AnswerTo(request);
  }
}

void RunRecorder::Acknowledge(const pb::CheckInRequest& call) {
  for (const pb::CaptureOrder& order : call.orders()) {
    if (order.run() == identity_.key && order.time() == order_.time()) unsent_order_ = false;
  }
  for (const pb::CaptureAnswer& sent : call.answers()) {
    std::erase_if(unsent_answers_, [&](const pb::CaptureAnswer& answer) {
      return answer.run() == sent.run() && answer.request() == sent.request() &&
             answer.state() == sent.state();
    });
  }
}

}  // namespace purlin
