// Runs a PyTorch program and records it, as an agent would, with no agent or server.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "ingest/capture/torch_capture.h"

namespace purlin {

struct LocalCaptureOptions {
  int steps = 5;
  TraceDetail detail;
  Milliseconds after{};           // from the program's start
  bool output_as_errors = false;  // leaves standard output to a report
  InspectTrace inspect;
  // Called once, if the steps are recorded while the program still runs.
  std::function<void(int64_t steps)> on_recorded;
};

struct LocalCapture {
  int wait_status = 0;  // the program's
  absl::Status recorded;
  bool is_window = false;
  std::vector<std::string> warnings;
};

// Returns once the program has ended. The trace of rank N is then in `folder`/rank_N. It is an
// error only if the program could not be started.
absl::StatusOr<LocalCapture> CaptureLocally(std::span<const std::string> command,
                                            const std::string& folder,
                                            const LocalCaptureOptions& options);

}  // namespace purlin
