// Work on a user's files runs in a process of its own: as that user, within limits, and without the
// agent's token. A file that crashes a reader or eats all memory then costs only itself.
#pragma once

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "base/file_descriptor.h"
#include "base/times.h"
#include "ingest/agent/captures.h"

namespace purlin {

struct ReaderLimits {
  int64_t memory_bytes = int64_t{2} << 30;
  int64_t threads = 1;
  Milliseconds time = std::chrono::minutes(30);
};

// Runs `purlin agent confined USER GROUP MEMORY WORDS...` for the capture's owner, with `output` as
// its standard output. Cancelled if `stop` was set, and Internal if it died or ran out of time.
absl::Status RunReaderProcess(const ReaderLimits& limits, const Capture& capture,
                              const std::vector<std::string>& words, const FileDescriptor& output,
                              const std::atomic<bool>& stop);

// In that process: applies USER, GROUP and MEMORY.
inline constexpr size_t kReaderSetupWords = 3;
absl::Status EnterReaderProcess(std::span<const std::string> words);

}  // namespace purlin
