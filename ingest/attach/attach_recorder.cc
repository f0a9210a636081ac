#include "ingest/attach/attach_recorder.h"

#include <absl/strings/ascii.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>

#include "base/file_system.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "ingest/attach/attach_session.h"

namespace purlin {
namespace {

using ProfilerFlags = std::vector<std::string>;

absl::StatusOr<ProfilerFlags> FlagsOfRank(const JobProcess& process, int position) {
  const std::string stated = process.Variable("PURLIN_COUNTERS");
  if (stated.empty()) return ProfilerFlags{"-f", "csv", "--kernel-trace"};
  const std::vector<std::string_view> groups = Split(stated, ';');
  const std::vector<std::string_view> names = SplitWords(groups[position % groups.size()]);
  const auto is_counter = [](std::string_view name) {
    return std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  };
  if (names.empty() || !std::ranges::all_of(names, is_counter))
    return InvalidArgument("its PURLIN_COUNTERS is not a list of counters, separated by ';'");
  ProfilerFlags flags = {"-f", "csv", "--pmc"};
  flags.insert(flags.end(), names.begin(), names.end());
  return flags;
}

// The kernel gives a library's path without links, so the pattern's matches lose theirs too.
bool IsBelowMatchOf(const std::string& pattern, const std::string& folder) {
  glob_t matches = {};
  glob(pattern.c_str(), 0, nullptr, &matches);
  const bool found =
      std::ranges::any_of(std::span(matches.gl_pathv, matches.gl_pathc), [&](const char* match) {
        std::error_code error;
        const std::string real = std::filesystem::canonical(match, error);
        return !error && (folder + "/").starts_with(real + "/");
      });
  globfree(&matches);
  return found;
}

class AttachRecorder : public WindowRecorder {
 public:
  explicit AttachRecorder(AttachOptions options) : options_(std::move(options)) {}

  // The driver lists the processes that have opened it. Launchers that only look at the GPUs are
  // among them, but have no queues.
  std::vector<JobProcess> FindProcesses() override {
    const auto list = [](const std::string& folder) {
      return FileSystem::Real().List(folder).value_or(std::vector<std::string>());
    };
    const std::string folder = options_.node_root + "/sys/class/kfd/kfd/proc/";
    std::vector<JobProcess> processes;
    for (const std::string& name : list(folder)) {
      const std::optional<int64_t> pid = ParseInt(name);
      if (!pid || list(StrCat(folder, name, "/queues")).empty()) continue;
      absl::StatusOr<JobProcess> process = ReadJobProcess(static_cast<pid_t>(*pid));
      if (process.ok()) processes.push_back(*std::move(process));
    }
    const std::lock_guard lock(mutex_);
    std::erase_if(first_flags_, [](const auto& entry) {
      return !JobProcess{.pid = entry.first.first, .start_ticks = entry.first.second}.IsRunning();
    });
    return processes;
  }

  absl::Status CanRecord(const JobProcess& process) override { return Plan(process, 0).status(); }

  absl::Status Record(const WindowRequest& request, const std::atomic<bool>& stop) override {
    ASSIGN_OR_RETURN(AttachSession session, Plan(request.process, request.position));
    session.folder = request.folder;
    session.length = request.length;
    const Identity identity = {request.process.pid, request.process.start_ticks};
    std::unique_lock lock(mutex_);
    first_flags_[identity] = session.recording;
    lock.unlock();
    absl::Status recorded = RecordAttached(session, stop);
    // If the library appears later, somebody else has put it there.
    if (!HasProfilerLibrary(request.process)) {
      lock.lock();
      first_flags_.erase(identity);
    }
    return recorded;
  }

 private:
  using Identity = std::pair<pid_t, int64_t>;

  absl::StatusOr<AttachSession> Plan(const JobProcess& process, int position) {
    AttachSession session = {.node_root = options_.node_root};
    ASSIGN_OR_RETURN(session.target, InspectAttachTarget(process, options_.node_root));
    const AttachTarget& target = session.target;
    const auto holds = [&](const std::string& site) { return IsBelowMatchOf(site, target.rocm); };
    if (!target.in_container && std::ranges::none_of(options_.rocm_folders, holds))
      return FailedPrecondition("its ROCm, %s, is not among the agent's --rocm", target.rocm);
    if (!target.was_attached) {
      ASSIGN_OR_RETURN(session.recording, FlagsOfRank(process, position));
      return session;
    }
    const std::lock_guard lock(mutex_);
    const auto first = first_flags_.find({process.pid, process.start_ticks});
    if (first == first_flags_.end()) {
      return FailedPrecondition(
          "rocprofv3 was attached to it by somebody else, or before the agent last started, and "
          "attaching with other flags would abort it");
    }
    session.recording = first->second;
    return session;
  }

  const AttachOptions options_;
  std::mutex mutex_;
  std::map<Identity, ProfilerFlags> first_flags_;  // guarded by mutex_
};

}  // namespace

std::unique_ptr<WindowRecorder> NewAttachRecorder(AttachOptions options) {
  return std::make_unique<AttachRecorder>(std::move(options));
}

}  // namespace purlin
