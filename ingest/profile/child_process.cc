#include "ingest/profile/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/file_descriptor.h"
#include "base/strings.h"

namespace purlin {
namespace {

// A program may print without end. The longest thing that purlin reads is rocprofv3's list of
// counters, with some hundred kilobytes for each GPU.
constexpr size_t kMaxKeptBytes = 16 << 20;
constexpr std::array kStopSignals = {SIGINT, SIGTERM, SIGHUP};

std::atomic<bool> stop_wanted;
std::atomic<int> signal_to_pass;

void NoteSignal(int number, siginfo_t* origin, void* /*context*/) {
  stop_wanted = true;
  // The terminal has told the child already, and launchers take a second Ctrl-C as an order to
  // kill.
  if (number != SIGINT || origin->si_code != SI_KERNEL) signal_to_pass = number;
}

class CaughtSignals {
 public:
  CaughtSignals() {
    stop_wanted = false;
    struct sigaction action = {};
    action.sa_sigaction = NoteSignal;
    action.sa_flags = SA_SIGINFO;
    for (size_t i = 0; i < kStopSignals.size(); ++i) {
      sigaction(kStopSignals[i], nullptr, &before_[i]);
      // Under nohup it stays ignored, for the child too.
      if (before_[i].sa_handler != SIG_IGN) sigaction(kStopSignals[i], &action, nullptr);
    }
  }
  CaughtSignals(const CaughtSignals&) = delete;
  ~CaughtSignals() {
    for (size_t i = 0; i < kStopSignals.size(); ++i)
      sigaction(kStopSignals[i], &before_[i], nullptr);
  }

 private:
  std::array<struct sigaction, kStopSignals.size()> before_ = {};
};

absl::StatusOr<pid_t> Spawn(std::span<const std::string> command, ChildOptions::Output output,
                            int errors) {
  const std::vector<char*> arguments = WordPointers(command);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (output == ChildOptions::Output::kKept) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  if (output != ChildOptions::Output::kShown) {
    posix_spawn_file_actions_adddup2(&actions, errors, STDOUT_FILENO);
  }
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return SystemError(error, StrCat("cannot run ", command[0]));
  return child;
}

// False if nothing came in time.
bool Relay(pollfd& pipe, int milliseconds, bool shown, std::string& text) {
  if (poll(&pipe, 1, milliseconds) <= 0) return false;
  std::array<char, 1 << 16> buffer;
  const ssize_t count = read(pipe.fd, buffer.data(), buffer.size());
  if (count == 0) pipe.fd = -1;
  if (count <= 0) return false;
  if (text.size() < kMaxKeptBytes) text.append(buffer.data(), count);
  for (ssize_t done = 0; shown && done < count;) {
    const ssize_t written = write(STDERR_FILENO, buffer.data() + done, count - done);
    if (written < 0 && errno != EINTR) break;
    done += std::max<ssize_t>(written, 0);
  }
  return true;
}

}  // namespace

absl::StatusOr<ChildResult> RunChild(std::span<const std::string> command,
                                     const ChildOptions& options) {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError(errno, "cannot make a pipe");
  const FileDescriptor reading(ends[0], "pipe");
  FileDescriptor writing(ends[1], "pipe");
  const CaughtSignals caught;
  ASSIGN_OR_RETURN(const pid_t child, Spawn(command, options.output, writing.number()));
  RETURN_IF_ERROR(writing.Close());

  ChildResult result;
  const bool shown = options.output != ChildOptions::Output::kKept;
  pollfd pipe = {reading.number(), POLLIN, 0};
  int status = 0;
  for (pid_t ended = 0; ended != child; ended = waitpid(child, &status, WNOHANG)) {
    if (ended < 0 && errno != EINTR) return SystemError(errno, StrCat("waiting for ", command[0]));
    if (const int number = signal_to_pass.exchange(0)) kill(child, number);
    Relay(pipe, 20, shown, result.text);
  }
  // Only what the pipe holds now: a daemon that the child left behind may never close it.
  for (int reads = 0; reads < 16 && Relay(pipe, 0, shown, result.text);) ++reads;
  result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
  result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  result.interrupted = stop_wanted;
  return result;
}

std::vector<char*> WordPointers(std::span<const std::string> words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

std::string FindProgram(const std::string& name) {
  const auto runs = [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
  };
  if (Contains(name, "/")) return runs(name) ? name : "";
  const char* folders = std::getenv("PATH");
  for (const std::string_view folder : Split(folders == nullptr ? "/usr/bin:/bin" : folders, ':')) {
    std::string path = StrCat(folder.empty() ? "." : folder, "/", name);
    if (runs(path)) return path;
  }
  return "";
}

}  // namespace purlin
