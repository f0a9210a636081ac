// `purlin capture`: asks the agents, through the server, to record a job that is running.
#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <thread>

#include "base/retry.h"
#include "base/strings.h"
#include "cli/report_command.h"
#include "cli/service/commands.h"
#include "commands/client/connect.h"
#include "commands/client/console.h"
#include "commands/client/print_report.h"
#include "proto/capture_limits.h"
#include "proto/job_filters.h"
#include "store/capture_board.h"
#include "store/jobs.h"

namespace purlin {
namespace {

struct CaptureArguments {
  int steps = 0;
  bool wait = false;
  Milliseconds timeout = std::chrono::minutes(30);
};

constexpr FlagTable<CaptureArguments> kCaptureFlags = {
    [](FlagSet& flags, CaptureArguments& given) {
      flags.Add("--steps", given.steps, "N", "How many steps of PyTorch (default: the agents' own)")
          .Range(1, kMaxCaptureSteps);
      flags.Add("--wait", given.wait, "Wait for the recording, and print its diagnosis");
      flags
          .Add("--timeout", given.timeout, "DURATION",
               "Give up waiting after this long (default 30m)")
          .Range(1, 3.2e11);
    },
    FlagSpec::Use::kClient};

// Any process can claim a job's id, and nothing says which user's job was meant.
absl::Status CheckOneUser(const pb::CaptureRequest& request) {
  std::set<std::string> users;
  std::string jobs;
  for (const pb::CaptureAnswer& answer : request.answers()) {
    const std::string user = UserOfRun(answer);
    users.insert(user);
    if (!answer.job().empty()) StrAppend(&jobs, "; job:", answer.job(), " is of user ", user);
  }
  if (users.size() <= 1) return absl::OkStatus();
  return FailedPrecondition("jobs of %d users answer to '%s', so none is diagnosed%s", users.size(),
                            request.scheduler_id(), jobs);
}

class CaptureWaiter {
 public:
  CaptureWaiter(ServerApi& server, const CaptureArguments& given, bool quiet)
      : server_(server), given_(given), quiet_(quiet) {}

  // Until an agent has taken the request or, with --wait, until all that took it have finished.
  absl::StatusOr<pb::CaptureRequest> AwaitAnswers(pb::CaptureRequest request) {
    Clock::time_point changed = Clock::now();
    while (true) {
      RETURN_IF_ERROR(Pause("the agents go on, and `purlin jobs` will list what they record"));
      const absl::StatusOr<pb::CaptureRequest> now = server_.ReadCaptureRequest(request);
      if (!now.ok() && !MayPass(now.status())) return now.status();
      if (now.ok() && now->SerializeAsString() != request.SerializeAsString()) {
        changed = Clock::now();
        request = *now;
      }
      const auto& answers = request.answers();
      const auto silence = Clock::now() - changed;
      if (now.ok() && answers.empty() && silence > kFirstAnswerTime)
        return absl::NotFoundError(DescribeUntakenRequest(request));
      // A refusal comes at once, and the agent of another step may not have called yet.
      const bool is_settled = !std::ranges::all_of(answers, HasFailed) ||
                              Clock::now() - start_ > kCheckInPause + std::chrono::seconds(1);
      const bool is_over = !given_.wait || std::ranges::none_of(answers, IsRecording);
      if (!answers.empty() && is_settled && is_over) return request;
      if (silence > kLongestCaptureSilence) {
        RETURN_IF_ERROR(now.status());
        return absl::UnavailableError("the job's agent has stopped answering");
      }
      for (const pb::CaptureAnswer& answer : answers) NoteProgress(answer);
    }
  }

  // The server merges the job when all its ranks have come, or none has for its --quiet-time.
  absl::Status AwaitJob(const std::string& name) {
    if (!quiet_) PrintNote(StrCat("recorded; waiting for job:", name, " to reach the server"));
    while (true) {
      const absl::StatusOr<std::vector<pb::JobRecord>> jobs = server_.ListJobs(JobWithName(name));
      if (!jobs.ok() && !MayPass(jobs.status())) return jobs.status();
      if (jobs.ok() && !jobs->empty()) {
        const pb::JobRecord& job = jobs->back();
        if (job.has_revision() || !job.error().empty()) return CheckMerged(job);
      }
      RETURN_IF_ERROR(Pause("`purlin agent status` on the job's nodes shows where its traces are"));
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  static bool IsRecording(const pb::CaptureAnswer& answer) {
    return answer.state() == pb::CaptureAnswer::RECORDING;
  }

  static bool HasFailed(const pb::CaptureAnswer& answer) {
    return answer.state() == pb::CaptureAnswer::FAILED;
  }

  absl::Status Pause(std::string_view advice) {
    const auto waited = std::chrono::duration_cast<Milliseconds>(Clock::now() - start_);
    if (waited > given_.timeout)
      return absl::DeadlineExceededError(StrCat("--timeout has passed; ", advice));
    std::this_thread::sleep_for(std::clamp(waited / 10, Milliseconds(100), Milliseconds(1000)));
    return absl::OkStatus();
  }

  void NoteProgress(const pb::CaptureAnswer& answer) {
    if (quiet_ || !IsRecording(answer) || answer.note().empty()) return;
    if (std::exchange(notes_[answer.run()], answer.note()) != answer.note())
      PrintNote(StrCat(NameOfRun(answer), ": ", answer.note()));
  }

  ServerApi& server_;
  const CaptureArguments given_;
  const bool quiet_;
  const Clock::time_point start_ = Clock::now();
  std::map<std::string, std::string> notes_;  // the latest of each run
};

absl::StatusOr<int> RunCapture(const Invocation& invocation) {
  ASSIGN_OR_RETURN(const CaptureArguments given, kCaptureFlags.Read(invocation.client));
  if (invocation.words.size() != 1)
    return InvalidArgument("capture takes one job: its id in Slurm, or its name in Kubernetes");
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect(invocation.client));
  pb::CaptureRequest wanted;
  wanted.set_scheduler_id(invocation.words[0]);
  wanted.set_steps(given.steps);
  ASSIGN_OR_RETURN(const pb::CaptureRequest made, server->RequestCapture(wanted));
  CaptureWaiter waiter(*server, given, invocation.output.quiet);
  ASSIGN_OR_RETURN(const pb::CaptureRequest answered, waiter.AwaitAnswers(made));

  // Several steps of a Slurm job may run at once. The first that was recorded is diagnosed.
  std::string diagnosed;
  bool taken = false;
  for (const pb::CaptureAnswer& answer : answered.answers()) {
    const std::string run = NameOfRun(answer);
    if (answer.state() == pb::CaptureAnswer::FAILED) {
      PrintError(StrCat(run, " was not recorded: ", answer.note()));
      continue;
    }
    taken = true;
    if (!given.wait) {
      PrintNote(StrCat(run, " is being recorded, and will appear in `purlin jobs`"));
    } else if (diagnosed.empty()) {
      diagnosed = answer.job();
    } else {
      PrintNote(StrCat("job:", answer.job(), " was recorded too"));
    }
  }
  if (diagnosed.empty()) return taken ? kExitDone : kExitError;
  RETURN_IF_ERROR(CheckOneUser(answered));
  RETURN_IF_ERROR(waiter.AwaitJob(diagnosed));
  Invocation diagnosis = invocation;
  diagnosis.words.clear();
  diagnosis.query = {.command = "diagnose", .sources = {{Source::Kind::kJob, diagnosed}}};
  return RunReportCommand(diagnosis);
}

}  // namespace

Command CaptureCommand() {
  CommandSpec spec = {
      .name = "capture",
      .summary = "Have the agents record a job that is running, by its scheduler's id",
      .arguments = CommandSpec::Arguments::kWords,
      .arguments_help = "ID",
      .flags = kCaptureFlags.specs(),
      .examples = {"purlin capture 48213 --wait", "purlin capture 48213.2 --steps 10"},
  };
  return {std::move(spec).With(kOutputFlags.specs()).With(ServerFlags()), RunCapture};
}

}  // namespace purlin
