#include "cli/profile/attach.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <future>

#include "base/digest.h"
#include "base/file_descriptor.h"
#include "base/shell_words.h"
#include "base/strings.h"
#include "cli/stop_signals.h"
#include "commands/client/console.h"
#include "ingest/attach/attach_session.h"

namespace purlin {
namespace {

AttachSession SessionOf(const ProfileRequest& request, const CounterPlan& plan,
                        const RecordingFolder& folder) {
  const ProfilerRun run = PlanAttachedRun(request.settings, plan, folder.absolute());
  return {.target = *request.attached,
          .recording = run.command,
          .folder = StrCat(folder.absolute(), "/", run.folder),
          .length = request.attached_for};
}

// Everything that rocprofv3's library insists on at a second attachment.
std::string FingerprintOf(const ProfileRequest& request, const CounterPlan& plan) {
  std::string text = ShellLine(PlanAttachedRun(request.settings, plan, "").command);
  for (const CounterNames& pass : plan.passes) StrAppend(&text, "\n", Join(pass, " "));
  return StrCat(Checksum(text), "\n");
}

// A small file remembers what the first attachment to a process recorded. It is locked while one
// lasts.
absl::StatusOr<FileDescriptor> ClaimProcess(const AttachTarget& target,
                                            const std::string& fingerprint) {
  std::error_code error;
  const std::string path = std::filesystem::temp_directory_path(error) /
                           StrCat("purlin-attached-", geteuid(), "-", target.process.pid, "-",
                                  target.process.start_ticks);
  ASSIGN_OR_RETURN(FileDescriptor file,
                   FileDescriptor::Open(path, O_RDWR | O_CREAT | O_NOFOLLOW, S_IRUSR | S_IWUSR));
  struct stat facts = {};
  if (fstat(file.number(), &facts) != 0 || facts.st_uid != geteuid())
    return FailedPrecondition("%s belongs to another user", path);
  if (flock(file.number(), LOCK_EX | LOCK_NB) != 0)
    return FailedPrecondition("another `purlin profile` is attached to it");
  if (!HasProfilerLibrary(target.process)) return file;
  std::string first(fingerprint.size(), '\0');
  RETURN_IF_ERROR(file.ReadAt(0, first).status());
  if (first == fingerprint) return file;
  return FailedPrecondition(
      "rocprofv3 was in it before, %s, and a change of what it records would abort the process",
      facts.st_size > 0 ? "with other flags" : "started by an agent or by somebody else");
}

absl::Status RecordUntilStopped(const AttachSession& session) {
  StopSignals signals;
  std::atomic<bool> stop = false;
  auto recorded = std::async(std::launch::async, [&] { return RecordAttached(session, stop); });
  while (!stop && recorded.wait_for(Milliseconds(0)) != std::future_status::ready)
    stop = signals.WaitFor(Milliseconds(20));
  return recorded.get();
}

absl::Status AttachOnce(const ProfileRequest& request, const CounterPlan& plan,
                        RecordingFolder& folder) {
  const AttachSession session = SessionOf(request, plan, folder);
  const JobProcess& process = session.target.process;
  const std::string fingerprint = FingerprintOf(request, plan);
  ASSIGN_OR_RETURN(const FileDescriptor claim, ClaimProcess(session.target, fingerprint));
  RETURN_IF_ERROR(folder.WriteSettings(SettingsFiles(request.settings, plan)));
  // The process writes the files itself.
  if (mkdir(session.folder.c_str(), S_IRWXU | S_IRWXG | S_IRWXO) != 0 ||
      (geteuid() == 0 && lchown(session.folder.c_str(), process.user, process.group) != 0)) {
    return SystemError(errno, session.folder);
  }
  if (!request.quiet) {
    PrintNote(StrCat("recording process ", process.pid, " for ", session.length.count(), " ms in ",
                     folder.path()));
  }
  const absl::Status recorded = RecordUntilStopped(session);
  if (HasProfilerLibrary(process)) RETURN_IF_ERROR(claim.WriteAt(0, fingerprint));
  if (recorded.ok() && folder.HasKernels("")) return recorded;
  rmdir(session.folder.c_str());
  return recorded.ok() ? FailedPrecondition("no kernel was recorded in that time") : recorded;
}

}  // namespace

absl::StatusOr<CounterPlan> RecordProcess(const ProfileRequest& request, CounterPlan plan,
                                          RecordingFolder& folder) {
  RETURN_IF_ERROR(WithContext(AttachOnce(request, plan, folder),
                              StrCat("process ", request.attached->process.pid)));
  return plan;
}

absl::StatusOr<std::string> DescribeAttaching(const ProfileRequest& request,
                                              const CounterPlan& plan,
                                              const RecordingFolder& folder) {
  ASSIGN_OR_RETURN(const CommandWords command, AttachCommand(SessionOf(request, plan, folder)));
  return StrCat(ShellLine(command), "\n");
}

}  // namespace purlin
