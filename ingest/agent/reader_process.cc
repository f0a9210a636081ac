#include "ingest/agent/reader_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <new>
#include <thread>

#include "base/numbers.h"
#include "base/strings.h"
#include "ingest/agent/users.h"
#include "ingest/profile/child_process.h"

namespace purlin {
namespace {

using Clock = std::chrono::steady_clock;

// Its wait status, unless it outlasts `deadline` or `stop` is set.
std::optional<int> AwaitEnd(pid_t child, Clock::time_point deadline,
                            const std::atomic<bool>& stop) {
  for (Milliseconds pause(1); !stop && Clock::now() < deadline;) {
    int status = 0;
    if (waitpid(child, &status, WNOHANG) != 0) return status;
    std::this_thread::sleep_for(pause = std::min(pause + Milliseconds(1), Milliseconds(100)));
  }
  return std::nullopt;
}

}  // namespace

absl::Status RunReaderProcess(const ReaderLimits& limits, const Capture& capture,
                              const std::vector<std::string>& words, const FileDescriptor& output,
                              const std::atomic<bool>& stop) {
  std::vector<std::string> arguments = {"purlin",
                                        "agent",
                                        "confined",
                                        StrCat(capture.owner),
                                        StrCat(capture.group),
                                        StrCat(limits.memory_bytes)};
  arguments.insert(arguments.end(), words.begin(), words.end());
  std::vector<std::string> variables = {StrCat("PURLIN_THREADS=", limits.threads)};
  for (const char* name : {"TMPDIR", "LD_LIBRARY_PATH"}) {
    if (const char* value = std::getenv(name)) variables.push_back(StrCat(name, "=", value));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.number(), STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, "/proc/self/exe", &actions, nullptr,
                                WordPointers(arguments).data(), WordPointers(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    return absl::UnavailableError(ToAbsl(MessageOf(SystemError(error, "starting a reader"))));

  const std::optional<int> status = AwaitEnd(child, Clock::now() + limits.time, stop);
  if (!status) {
    kill(child, SIGKILL);
    // One that hangs in a file system may never end.
    AwaitEnd(child, Clock::now() + std::chrono::seconds(5), std::atomic<bool>(false));
    return stop ? absl::CancelledError("the agent is stopping")
                : absl::InternalError("reading it took longer than --read-time");
  }
  if (*status == 0) return absl::OkStatus();
  return absl::InternalError(StrCat("its reader ended with ",
                                    WIFSIGNALED(*status) ? StrCat("signal ", WTERMSIG(*status))
                                                         : StrCat("status ", WEXITSTATUS(*status)),
                                    "; it may need more than --memory-mb"));
}

absl::Status EnterReaderProcess(std::span<const std::string> words) {
  const std::optional<int64_t> user = ParseInt(words[0]);
  const std::optional<int64_t> group = ParseInt(words[1]);
  const std::optional<int64_t> memory = ParseInt(words[2]);
  if (!user || !group || !memory) return InvalidArgument("only the agent runs `agent confined`");
  // When the node runs out of memory, this goes before any job.
  if (const auto file = FileDescriptor::Open("/proc/self/oom_score_adj", O_WRONLY); file.ok())
    file->Write("1000").IgnoreError();
  const pid_t agent = getppid();
  RETURN_IF_ERROR(BecomeUser(*user, *group));
  // A change of user would clear this.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != agent) return absl::CancelledError("the agent has ended");
  const rlimit none = {0, 0};
  setrlimit(RLIMIT_CORE, &none);
  // As a status, this would pass for a failure of the machine, and be tried again for ever.
  std::set_new_handler([] { std::_Exit(EXIT_FAILURE); });
#ifndef __SANITIZE_ADDRESS__
  rlimit data{};
  getrlimit(RLIMIT_DATA, &data);
  data.rlim_cur = std::min<rlim_t>(data.rlim_max, *memory);
  if (setrlimit(RLIMIT_DATA, &data) != 0) return SystemError(errno, "limiting memory");
#endif
  return absl::OkStatus();
}

}  // namespace purlin
