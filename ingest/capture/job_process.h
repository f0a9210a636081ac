// A running process that may be recorded, as /proc shows it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace purlin {

// From /proc/PID/status.
struct ProcessStatus {
  uid_t user = -1;
  gid_t group = -1;
  std::vector<gid_t> groups;
  pid_t inner_pid = 0;  // in its own namespace
  bool is_stopped = false;
  bool is_traced = false;
  bool has_capabilities = false;
};

// Only `variables` and `name` are the process's own claims. The rest comes from the kernel.
struct JobProcess {
  pid_t pid = 0;
  uid_t user = 0;
  gid_t group = 0;
  int64_t start_ticks = 0;                       // tells it from a later process with the same pid
  std::string name;                              // of its main thread
  std::string slurm_job;                         // by its cgroup; empty if that names none
  std::map<std::string, std::string> variables;  // as they were at its start

  // Empty if it is not set.
  std::string Variable(const std::string& variable) const;
  bool IsRunning() const;
  // The same, and brings `name` up to date.
  bool Refresh();

  // As they are now. Both are NotFound if it has ended.
  absl::StatusOr<ProcessStatus> ReadStatus() const;
  // The paths of its shared libraries. That of a file which has been removed ends in " (deleted)".
  absl::StatusOr<std::set<std::string>> ReadLibraries() const;
};

// NotFound if it has ended. Another user's process needs CAP_SYS_PTRACE.
absl::StatusOr<JobProcess> ReadJobProcess(pid_t pid);

// From the text of /proc/PID/cgroup. Only Slurm itself can put a process into its groups.
std::string SlurmJobOfCgroups(std::string_view cgroups);

}  // namespace purlin
