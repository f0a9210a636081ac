#include "ingest/attach/attach_session.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/strings.h"
#include "base/utf8.h"
#include "ingest/attach/user_process.h"
#include "ingest/profile/installed_profiler.h"

namespace purlin {
namespace {

using AttachClock = std::chrono::steady_clock;

absl::StatusOr<UserProcess> StartProfiler(const AttachTarget& target,
                                          const std::vector<std::string>& command,
                                          const std::string& folder) {
  // Outside a container nothing of the user's choosing runs, since it would escape the job's
  // limits. rocprofv3 copies every variable that starts with ROCP into the process.
  const std::string path = target.in_container ? target.process.Variable("PATH") : "";
  const std::vector<std::string> variables = {
      StrCat("PATH=", path.empty() ? "/usr/local/bin:/usr/bin:/bin" : path), "PYTHONNOUSERSITE=1",
      "PYTHONUNBUFFERED=1", "ROCPROF_SIGNAL_HANDLERS=0", StrCat("ROCPROF_TMPDIR=", target.scratch)};
  return UserProcess::Start(target, command, variables, folder);
}

absl::Status FailureOf(const UserProcess& profiler, int status) {
  const std::string output = profiler.Output();
  if (Contains(output, "EPERM") || ContainsIgnoringCase(output, "operation not permitted"))
    return FailedPrecondition("ptrace is not allowed: the system refused rocprofv3's call");
  if (WIFSIGNALED(status))
    return FailedPrecondition("rocprofv3 was ended by signal %d", WTERMSIG(status));
  constexpr size_t kMaxShownColumns = 300;
  const std::string last = Printable(Split(Trim(output), '\n').back());
  return FailedPrecondition("attaching failed: %s",
                            std::string(FirstColumns(last, kMaxShownColumns)));
}

bool HasAttached(const UserProcess& profiler) { return Contains(profiler.Output(), ":: success"); }

// rocprofv3 exits with status 0 even if detaching fails, and only prints that.
bool HasDetached(const UserProcess& profiler, int status) {
  const std::string output = profiler.Output();
  return status == 0 && !Contains(output, "Calling detach in") &&
         !Contains(output, "Exception during detachment") &&
         !Contains(output, "rocprofiler_register_detach function");
}

// Nothing is attached yet, so this one may be killed.
absl::StatusOr<std::string> HelpOfProfiler(const AttachSession& session,
                                           const std::atomic<bool>& stop) {
  const AttachTarget& target = session.target;
  ASSIGN_OR_RETURN(const UserProcess asked,
                   StartProfiler(target, {target.profiler(), "--help"}, ""));
  for (const auto limit = AttachClock::now() + session.patience;
       !stop && AttachClock::now() < limit;) {
    const std::optional<int> status = asked.Poll();
    if (!status) continue;
    if (*status != 0) return FailureOf(asked, *status);
    return asked.Output();
  }
  asked.Kill();
  if (stop) return absl::CancelledError("it was interrupted before it began");
  return FailedPrecondition("%s --help gave no answer in %d ms", target.profiler(),
                            session.patience.count());
}

// SIGINT makes rocprofv3 detach, but only once it has attached and set its handler, which it does
// just after saying so. Any earlier, SIGINT would end it and leave the recording on.
int AwaitDetaching(const UserProcess& profiler, Milliseconds length,
                   const std::atomic<bool>& stop) {
  constexpr Milliseconds kMargin(500);
  std::optional<AttachClock::time_point> attached;
  for (bool asked = false;;) {
    if (const std::optional<int> status = profiler.Poll()) return *status;
    if (!attached && HasAttached(profiler)) attached = AttachClock::now();
    if (!stop || asked || !attached) continue;
    const auto elapsed = AttachClock::now() - *attached;
    asked = elapsed > kMargin && elapsed < length - kMargin;
    if (asked) profiler.Signal(SIGINT);
  }
}

// rocprofv3 merges its flags with those in this file, which it loads as Python objects. A file of
// an earlier process with this pid would change what is recorded, and another user's could run
// code.
absl::Status ForgetEarlierFlags(const AttachSession& session) {
  const AttachTarget& target = session.target;
  // Apptainer gives a container the node's /tmp.
  std::error_code ignored;
  if (target.in_container &&
      !std::filesystem::equivalent(target.Reach("/tmp"), session.node_root + "/tmp", ignored)) {
    return absl::OkStatus();
  }
  const std::string path =
      StrCat(session.node_root, "/tmp/rocprofv3_attach_", target.inner_pid, ".pkl");
  if (unlink(path.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  return SystemError(errno, StrCat("rocprofv3 would obey a file that cannot be removed, ", path));
}

}  // namespace

absl::StatusOr<std::vector<std::string>> AttachCommand(const AttachSession& session,
                                                       const std::atomic<bool>& stop) {
  const AttachTarget& target = session.target;
  ASSIGN_OR_RETURN(const std::string help, HelpOfProfiler(session, stop));
  if (!Contains(help, "--attach-duration-msec"))
    return FailedPrecondition("%s is too old: attaching needs ROCm 7.1", target.profiler());

  std::vector<std::string> command = {target.profiler(), "--attach", StrCat(target.inner_pid),
                                      "--attach-duration-msec", StrCat(session.length.count())};
  // Versions without these flags leave children alone, and write before they return.
  for (const std::string_view flag : {"--attach-children=false", "--attach-sync-output"}) {
    if (Contains(help, flag.substr(0, flag.find('=')))) command.emplace_back(flag);
  }
  // The library's log would go to the job's own output.
  command.insert(command.end(), {"--log-level", "fatal", "-d", session.folder});
  command.insert(command.end(), session.recording.begin(), session.recording.end());
  return command;
}

absl::Status RecordAttached(const AttachSession& session, const std::atomic<bool>& stop) {
  const AttachTarget& target = session.target;
  std::error_code ignored;
  if (!std::filesystem::equivalent(target.Reach(session.folder), session.folder, ignored))
    return FailedPrecondition("it cannot see the folder %s", session.folder);
  if (const std::string found = PlaceholderIn(session.folder); !found.empty())
    return FailedPrecondition("rocprofv3 would read the %s in %s", found, session.folder);
  RETURN_IF_ERROR(CheckRoomFor(target, session.folder));
  // Only here, in the recording's own thread, since a job's TMPDIR may be on a disk that hangs.
  RETURN_IF_ERROR(CheckRoomFor(target, std::filesystem::path(target.scratch).parent_path()));
  ASSIGN_OR_RETURN(std::vector<std::string> command, AttachCommand(session, stop));
  RETURN_IF_ERROR(ForgetEarlierFlags(session));
  if (stop) return absl::CancelledError("it was interrupted before it began");

  ASSIGN_OR_RETURN(const UserProcess profiler, StartProfiler(target, command, session.folder));
  const int status = AwaitDetaching(profiler, session.length, stop);
  // A process that ends meanwhile writes its files as it exits.
  if (HasDetached(profiler, status) || (HasAttached(profiler) && !target.process.IsRunning()))
    return absl::OkStatus();
  if (!HasAttached(profiler)) return FailureOf(profiler, status);

  // rocprofv3 was ended, or could not detach. A second one switches the recording off.
  *(std::ranges::find(command, "--attach-duration-msec") + 1) = "1";
  ASSIGN_OR_RETURN(const UserProcess second, StartProfiler(target, command, session.folder));
  const int second_status = AwaitDetaching(second, Milliseconds(1), stop);
  if (HasDetached(second, second_status)) return absl::OkStatus();
  return WithContext(FailureOf(second, second_status), "the process may still be recording");
}

}  // namespace purlin
