#include "ingest/capture/local_capture.h"

#include <algorithm>
#include <filesystem>
#include <thread>

#include "base/strings.h"
#include "base/temporary_folder.h"
#include "ingest/capture/foreground_program.h"
#include "ingest/capture/torch_socket.h"

namespace purlin {
namespace {

// A script may be short, so one without an optimiser gets its window early. That costs nothing if
// it was only slow to start: steps, or a later window, take its place.
constexpr Milliseconds kFirstPatience = std::chrono::seconds(3);
constexpr Milliseconds kLocalWindow = std::chrono::seconds(2);

// A job's TMPDIR is often too long for the names of sockets.
absl::StatusOr<std::unique_ptr<TemporaryFolder>> MakeSocketFolder() {
  std::error_code error;
  std::string path = std::filesystem::canonical(TemporaryRoot(), error) / "purlin-XXXXXX";
  // A colon would split its entry in PYTHONPATH.
  if (error || path.size() > kMaxTorchFolderBytes || !KinetoCanNameFolder(path) ||
      Contains(path, ":")) {
    path = "/tmp/purlin-XXXXXX";
  }
  if (mkdtemp(path.data()) == nullptr) return SystemError(errno, "cannot make " + path);
  return std::make_unique<TemporaryFolder>(path);
}

absl::StatusOr<std::map<std::string, std::string>> PrepareVariables(const std::string& folder) {
  const char* python_path = std::getenv("PYTHONPATH");
  const bool has_path = python_path != nullptr && *python_path != '\0';
  std::map<std::string, std::string> variables = {
      {"KINETO_USE_DAEMON", "1"},
      {"KINETO_IPC_SOCKET_DIR", folder},
      {"KINETO_ONDEMAND_TRACE_DIR", folder},
      {"PYTHONPATH", has_path ? StrCat(python_path, ":", folder) : folder},
      // The site's own capture stays out of the steps that the command may start.
      {"PURLIN_PROFILE", "off"},
      {"PURLIN_RECORD", "off"}};
  if (std::getenv("KINETO_LOG_LEVEL") == nullptr) variables["KINETO_LOG_LEVEL"] = "5";
  if (std::getenv("KINETO_CONFIG") == nullptr) {
    ASSIGN_OR_RETURN(const UserFolder open, UserFolder::Open(folder));
    RETURN_IF_ERROR(open.Write("kineto.conf", "ON_DEMAND_CONFIG_UPDATE_INTERVAL_SECS=1\n"));
    variables["KINETO_CONFIG"] = folder + "/kineto.conf";
  }
  return variables;
}

// Makes captures until one has steps, and keeps the best.
class CaptureSeeker {
 public:
  explicit CaptureSeeker(const LocalCaptureOptions& options)
      : options_(options), due_(NowMicros() + InMicros(options.after)) {}

  void Advance(const TorchProcesses& processes, int64_t now) {
    const TorchProcesses ranks = PossibleRanks(processes);
    polled_ = polled_ || !processes.empty();
    if (capture_ == nullptr && steps() == 0 && !ranks.empty() && now >= due_) {
      capture_ = std::make_unique<TorchCapture>(TorchCaptureOptions{.steps = options_.steps,
                                                                    .detail = options_.detail,
                                                                    .patience = patience_,
                                                                    .window = kLocalWindow,
                                                                    .needs_guard = false,
                                                                    .settles_for_probe = true,
                                                                    .inspect = options_.inspect});
      failure_ = FailedPrecondition("it ended before its optimiser had made a step");
    }
    if (capture_ == nullptr) return;
    capture_->Advance(ranks, now);
    if (!capture_->result()) return;
    const auto& result = *capture_->result();
    if (!result.ok()) {
      failure_ = result.status();
    } else if (best_.empty() || HasSteps(*result) || result->front().warning.empty()) {
      best_ = *result;
    }
    capture_.reset();
    for (const auto& process : ranks)
      patience_ = std::max(patience_, Milliseconds((now - process->imported()) * 3 / 1000));
  }

  int64_t steps() const { return best_.empty() ? 0 : best_[0].facts.steps; }
  bool is_busy() const { return capture_ != nullptr; }

  absl::StatusOr<std::vector<RecordedRank>> Best() const {
    if (!best_.empty()) return best_;
    if (!polled_) {
      return FailedPrecondition(
          "no process of it loaded PyTorch's profiler on this machine. It needs PyTorch 2.5 or "
          "later, and must see this machine's /tmp; under srun or mpirun, start purlin in each "
          "task");
    }
    return failure_.ok() ? FailedPrecondition("it ended before the time of --after") : failure_;
  }

 private:
  static bool HasSteps(const std::vector<RecordedRank>& ranks) {
    return !ranks.empty() && ranks[0].facts.steps > 0;
  }

  const LocalCaptureOptions& options_;
  const int64_t due_;
  Milliseconds patience_ = kFirstPatience;
  bool polled_ = false;
  std::unique_ptr<TorchCapture> capture_;
  std::vector<RecordedRank> best_;
  absl::Status failure_;
};

absl::Status KeepRanks(const std::vector<RecordedRank>& ranks, const std::string& folder,
                       const LocalCaptureOptions& options, LocalCapture& outcome) {
  for (const RecordedRank& rank : ranks) {
    const std::string own = StrCat(folder, "/rank_", rank.place.rank);
    std::error_code error;
    std::filesystem::create_directories(own, error);
    if (!error) std::filesystem::copy_file(rank.trace->path(), own + "/trace.pt.trace.json", error);
    if (error) return SystemError(error.value(), own);
  }
  const RecordedRank& first = ranks[0];
  outcome.is_window = first.facts.steps == 0;
  if (!first.warning.empty()) {
    outcome.warnings.push_back(first.warning);
  } else if (outcome.is_window) {
    outcome.warnings.emplace_back(
        "no step of an optimiser was seen, so this is a window of two seconds; --after chooses "
        "when");
  } else if (first.facts.steps < options.steps) {
    outcome.warnings.push_back(StrCat("only ", Counted(first.facts.steps, "step"), " of ",
                                      options.steps, " could be recorded"));
  }
  if (first.warning.empty() && std::ssize(ranks) < first.place.ranks) {
    outcome.warnings.push_back(
        StrCat("this purlin recorded ", ranks.size(), " of ", first.place.ranks,
               " ranks; what another records of the rest may be of other steps"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<LocalCapture> CaptureLocally(std::span<const std::string> command,
                                            const std::string& folder,
                                            const LocalCaptureOptions& options) {
  ASSIGN_OR_RETURN(const auto sockets, MakeSocketFolder());
  ASSIGN_OR_RETURN(const auto socket, TorchSocket::Open(sockets->path()));
  ASSIGN_OR_RETURN(const auto variables, PrepareVariables(sockets->path()));
  ASSIGN_OR_RETURN(const auto program,
                   ForegroundProgram::Start(command, variables, options.output_as_errors));
  CaptureSeeker seeker(options);
  std::optional<int> status;
  while (!(status = program->Tend())) {
    AwaitReadable({socket->number(), program->number()}, Milliseconds(seeker.is_busy() ? 50 : 500));
    socket->Serve(NowMicros());
    const bool had_steps = seeker.steps() > 0;
    seeker.Advance(socket->processes(), NowMicros());
    if (!had_steps && seeker.steps() > 0) options.on_recorded(seeker.steps());
  }
  // What the command has left running is not waited for.
  for (const auto& process : socket->processes()) process->Abandon(NowMicros());
  while (seeker.is_busy()) {
    seeker.Advance({}, NowMicros());
    std::this_thread::sleep_for(Milliseconds(10));
  }

  LocalCapture outcome = {.wait_status = *status};
  const absl::StatusOr<std::vector<RecordedRank>> best = seeker.Best();
  outcome.recorded =
      best.ok() ? KeepRanks(*best, folder, options, outcome) : socket->Problem(NowMicros());
  outcome.recorded.Update(best.status());
  return outcome;
}

}  // namespace purlin
