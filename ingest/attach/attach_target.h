// Whether rocprofv3 can attach to a running process without harming it. All of this is read from
// /proc, and nothing touches the process.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "ingest/capture/job_process.h"

namespace purlin {

struct AttachTarget {
  JobProcess process;
  std::vector<gid_t> groups;
  // It has another root folder than this process. The paths and the pid below are its own view.
  bool in_container = false;
  pid_t inner_pid = 0;
  std::string rocm;     // the installation that it has loaded
  std::string scratch;  // where rocprofv3's library keeps its records until it is detached
  // rocprofv3's library never leaves a process. It aborts the process if a later attachment asks
  // for other traces or counters than the first, so only whoever made that one may attach again.
  bool was_attached = false;

  std::string profiler() const { return rocm + "/bin/rocprofv3"; }
  // The path by which this process reaches one of the target's.
  std::string Reach(const std::string& path) const;
};

// The error says why the process must be left alone. `node_root` stands before /proc/sys.
absl::StatusOr<AttachTarget> InspectAttachTarget(const JobProcess& process,
                                                 const std::string& node_root);

// Whether rocprofv3's library is in the process now.
bool HasProfilerLibrary(const JobProcess& process);

// The library aborts the process if it cannot make its files in `folder`, a path of the target's.
absl::Status CheckRoomFor(const AttachTarget& target, const std::string& folder);

}  // namespace purlin
