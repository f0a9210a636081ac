#include "ingest/capture/job_process.h"

#include <fcntl.h>

#include <algorithm>

#include "base/file_descriptor.h"
#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {
namespace {

// Several times the longest file, which is the list of Linux's usual limit of 65,530 mappings.
constexpr size_t kMaxProcFileBytes = 64 << 20;

// Files of /proc state no size. Through its folder, no later process with the same pid is read.
absl::StatusOr<std::string> ReadProcFile(const FileDescriptor& folder, const char* name) {
  const int number = openat(folder.number(), name, O_RDONLY | O_CLOEXEC);
  if (number < 0) return SystemError(errno == ESRCH ? ENOENT : errno, name);
  const FileDescriptor file(number, name);
  std::string text;
  std::string piece(16 << 10, '\0');
  for (size_t got = piece.size(); got == piece.size() && text.size() < kMaxProcFileBytes;) {
    ASSIGN_OR_RETURN(got, file.Read(piece));
    text.append(piece, 0, got);
  }
  return text;
}

absl::Status ReadProcStat(const FileDescriptor& folder, JobProcess& process) {
  constexpr size_t kStartField = 19;  // counted from the state
  ASSIGN_OR_RETURN(const std::string text, ReadProcFile(folder, "stat"));
  // The name may hold spaces and brackets.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  const auto fields = SplitWords(std::string_view(text).substr(close + 1));
  if (close == std::string::npos || fields.size() <= kStartField || fields[0] == "Z")
    return NotFound("it has ended");
  process.name = text.substr(open + 1, close - open - 1);
  process.start_ticks = ParseInt(fields[kStartField]).value_or(0);
  return absl::OkStatus();
}

ProcessStatus ParseProcStatus(std::string_view text) {
  ProcessStatus status;
  for (const std::string_view line : Split(text, '\n')) {
    const std::vector<std::string_view> words = SplitWords(line);
    if (words.size() < 2) continue;
    const auto number = [](std::string_view word) { return ParseInt(word).value_or(-1); };
    if (words[0] == "Uid:") status.user = static_cast<uid_t>(number(words[1]));
    if (words[0] == "Gid:") status.group = static_cast<gid_t>(number(words[1]));
    if (words[0] == "Pid:" || words[0] == "NSpid:")
      status.inner_pid = static_cast<pid_t>(number(words.back()));
    if (words[0] == "State:") status.is_stopped = words[1] == "T";
    if (words[0] == "TracerPid:") status.is_traced = words[1] != "0";
    if (words[0] == "CapPrm:")
      status.has_capabilities = words[1].find_first_not_of('0') != std::string_view::npos;
    for (size_t i = 1; words[0] == "Groups:" && i < words.size(); ++i)
      status.groups.push_back(static_cast<gid_t>(number(words[i])));
  }
  return status;
}

absl::Status ReadProcFiles(const FileDescriptor& folder, JobProcess& process) {
  RETURN_IF_ERROR(ReadProcStat(folder, process));
  ASSIGN_OR_RETURN(const std::string text, ReadProcFile(folder, "status"));
  const ProcessStatus status = ParseProcStatus(text);
  process.user = status.user;
  process.group = status.group;
  process.slurm_job = SlurmJobOfCgroups(ReadProcFile(folder, "cgroup").value_or(""));
  ASSIGN_OR_RETURN(const std::string variables, ReadProcFile(folder, "environ"));
  for (const std::string_view entry : Split(variables, '\0')) {
    if (const size_t equals = entry.find('='); equals != std::string_view::npos)
      process.variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return absl::OkStatus();
}

absl::StatusOr<FileDescriptor> OpenProcFolder(pid_t pid) {
  return FileDescriptor::Open(StrCat("/proc/", pid), O_RDONLY | O_DIRECTORY);
}

// NotFound if the pid is now another process's.
absl::StatusOr<std::string> ReadFileOfProcess(const JobProcess& process, const char* name) {
  ASSIGN_OR_RETURN(const FileDescriptor folder, OpenProcFolder(process.pid));
  JobProcess now;
  RETURN_IF_ERROR(ReadProcStat(folder, now));
  if (now.start_ticks != process.start_ticks) return NotFound("it has ended");
  return ReadProcFile(folder, name);
}

}  // namespace

std::string SlurmJobOfCgroups(std::string_view cgroups) {
  for (const std::string_view line : Split(cgroups, '\n')) {
    // Users may name the groups below their own slice as they like.
    if (Contains(line, "/user.slice/")) continue;
    bool in_slurm = false;
    for (const std::string_view part : Split(line, '/')) {
      if (in_slurm && part.starts_with("job_") && ParseInt(part.substr(4)))
        return std::string(part.substr(4));
      in_slurm = in_slurm || Contains(part, "slurm");
    }
  }
  return "";
}

std::string JobProcess::Variable(const std::string& variable) const {
  const auto found = variables.find(variable);
  return found == variables.end() ? "" : found->second;
}

bool JobProcess::IsRunning() const {
  return JobProcess{.pid = pid, .start_ticks = start_ticks}.Refresh();
}

bool JobProcess::Refresh() {
  const absl::StatusOr<FileDescriptor> folder = OpenProcFolder(pid);
  JobProcess now;
  if (!folder.ok() || !ReadProcStat(*folder, now).ok() || now.start_ticks != start_ticks)
    return false;
  name = now.name;
  return true;
}

absl::StatusOr<ProcessStatus> JobProcess::ReadStatus() const {
  ASSIGN_OR_RETURN(const std::string text, ReadFileOfProcess(*this, "status"));
  return ParseProcStatus(text);
}

absl::StatusOr<std::set<std::string>> JobProcess::ReadLibraries() const {
  ASSIGN_OR_RETURN(const std::string maps, ReadFileOfProcess(*this, "maps"));
  std::set<std::string> paths;
  for (const std::string_view line : Split(maps, '\n')) {
    const size_t path = line.find(" /");
    if (path != std::string_view::npos && Contains(line, ".so"))
      paths.emplace(line.substr(path + 1));
  }
  return paths;
}

absl::StatusOr<JobProcess> ReadJobProcess(pid_t pid) {
  ASSIGN_OR_RETURN(const FileDescriptor folder, OpenProcFolder(pid));
  JobProcess process = {.pid = pid};
  RETURN_IF_ERROR(WithContext(ReadProcFiles(folder, process), StrCat("process ", pid)));
  return process;
}

}  // namespace purlin
