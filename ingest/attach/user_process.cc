#include "ingest/attach/user_process.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/strings.h"
#include "base/times.h"
#include "ingest/profile/child_process.h"

namespace purlin {
namespace {

// Everything that the child needs. After a fork among threads it may only make system calls.
struct PreparedChild {
  const AttachTarget& like;
  const std::string& folder;
  std::vector<char*> arguments;
  std::vector<char*> variables;
  FileDescriptor input;
  int output = -1;
  std::vector<FileDescriptor> namespaces;  // that of processes first
};

void RequireInChild(bool done, std::string_view problem) {
  if (done) return;
  std::ignore = write(STDERR_FILENO, problem.data(), problem.size());
  _exit(EXIT_FAILURE);
}

[[noreturn]] void BecomeProgram(const PreparedChild& child) {
  // Until exec this is a copy of the caller, with its secrets.
  prctl(PR_SET_DUMPABLE, 0);
  setsid();
  dup2(child.input.number(), STDIN_FILENO);
  dup2(child.output, STDOUT_FILENO);
  dup2(child.output, STDERR_FILENO);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (size_t i = 1; i < child.namespaces.size(); ++i)
    RequireInChild(setns(child.namespaces[i].number(), 0) == 0, "cannot enter its container");
  // ptrace compares the group too, and a job's need not be its user's first.
  const JobProcess& process = child.like.process;
  if (geteuid() == 0) {
    RequireInChild(setgroups(child.like.groups.size(), child.like.groups.data()) == 0 &&
                       setgid(process.group) == 0 && setuid(process.user) == 0,
                   "cannot become its user");
  }
  RequireInChild(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "cannot give up privileges");
  if (child.like.in_container) {
    // The program is the container's, and its root is not the node's.
    __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> no_capabilities = {};
    RequireInChild(syscall(SYS_capset, &header, no_capabilities.data()) == 0,
                   "cannot give up capabilities");
  }
  // A caller in a sandbox may see the folder as read-only, which says nothing of the user's rights.
  RequireInChild(
      child.folder.empty() || access(child.folder.c_str(), W_OK | X_OK) == 0 || errno == EROFS,
      "its user cannot write to the output folder");
  RequireInChild(chdir("/") == 0, "cannot enter /");
  execve(child.arguments[0], child.arguments.data(), child.variables.data());
  RequireInChild(false, "cannot run rocprofv3, or the Python that it needs");
  _exit(EXIT_FAILURE);
}

absl::StatusOr<pid_t> ForkProgram(const PreparedChild& child) {
  if (child.like.in_container && setns(child.namespaces[0].number(), CLONE_NEWPID) != 0) {
    return FailedPrecondition(
        "it runs in a container, and entering that needs CAP_SYS_ADMIN and CAP_SYS_CHROOT");
  }
  const pid_t pid = fork();
  if (pid == 0) BecomeProgram(child);
  if (pid < 0) return SystemError(errno, "starting rocprofv3");
  return pid;
}

}  // namespace

absl::StatusOr<UserProcess> UserProcess::Start(const AttachTarget& like,
                                               std::span<const std::string> command,
                                               std::span<const std::string> variables,
                                               const std::string& folder) {
  UserProcess started;
  started.output_ = FileDescriptor(memfd_create("output", MFD_CLOEXEC), "rocprofv3's output");
  if (started.output_.number() < 0) return SystemError(errno, "starting rocprofv3");
  PreparedChild child = {.like = like,
                         .folder = folder,
                         .arguments = WordPointers(command),
                         .variables = WordPointers(variables),
                         .output = started.output_.number()};
  ASSIGN_OR_RETURN(child.input, FileDescriptor::Open("/dev/null", O_RDONLY));
  for (const char* kind : {"pid", "ipc", "net", "uts", "mnt"}) {
    if (!like.in_container) break;
    ASSIGN_OR_RETURN(
        child.namespaces.emplace_back(),
        FileDescriptor::Open(StrCat("/proc/", like.process.pid, "/ns/", kind), O_RDONLY));
  }
  // Otherwise its pid, and these namespaces, may be another's by now.
  if (!like.process.IsRunning()) return NotFound("it has ended");
  // Choosing a namespace for its children changes a thread for good.
  absl::StatusOr<pid_t> pid;
  std::thread([&] { pid = ForkProgram(child); }).join();
  ASSIGN_OR_RETURN(started.pid_, std::move(pid));
  return started;
}

std::optional<int> UserProcess::Poll() const {
  std::this_thread::sleep_for(Milliseconds(20));
  int status = 0;
  return waitpid(pid_, &status, WNOHANG) == 0 ? std::nullopt : std::optional(status);
}

void UserProcess::Signal(int number) const { kill(pid_, number); }

void UserProcess::Kill() const {
  kill(-pid_, SIGKILL);
  Signal(SIGKILL);
  for (int polls = 0; polls < 50 && !Poll();) ++polls;
}

std::string UserProcess::Output() const {
  // Several times rocprofv3's help, which is the longest thing that is read.
  constexpr uint64_t kMaxOutputBytes = 1 << 18;
  std::string text(std::min(output_.Size().value_or(0), kMaxOutputBytes), '\0');
  text.resize(output_.ReadAt(0, text).value_or(0));
  return text;
}

}  // namespace purlin
