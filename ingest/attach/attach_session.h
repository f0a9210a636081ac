// One `rocprofv3 --attach`, from its start until it has left the process again.
//
// Only rocprofv3 can switch the recording off. If it dies while attached, the process goes on
// recording, and with counters runs one kernel at a time, until it ends. So it is never killed, it
// survives its caller, and it is asked to stop early only while it can take that request.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "base/times.h"
#include "ingest/attach/attach_target.h"

namespace purlin {

struct AttachSession {
  AttachTarget target;
  std::vector<std::string> recording;  // rocprofv3's flags for what to trace or count
  std::string folder;                  // absolute, and the same for the target
  Milliseconds length{};
  std::string node_root;  // stands before /tmp
  // For `rocprofv3 --help`. By judgement, it covers a start of Python from a busy file server.
  Milliseconds patience = std::chrono::seconds(60);
};

// Asks the target's rocprofv3 which of the newer flags it has.
absl::StatusOr<std::vector<std::string>> AttachCommand(const AttachSession& session,
                                                       const std::atomic<bool>& stop = false);

// Returns when the files are complete. `stop` shortens the recording. The caller answers for
// AttachTarget::was_attached.
absl::Status RecordAttached(const AttachSession& session, const std::atomic<bool>& stop);

}  // namespace purlin
