// What PyTorch's profiler, Kineto, and the daemon on its node say to each other. Kineto asks every
// few seconds whether to record, and the reply is a configuration.
//
// Each message is one Unix datagram, in the machine's byte order: the payload's size as a size_t,
// a type in 32 bytes, and the payload.
//
//   req    int32 kinds wanted, int32 n, int64 job, n int32 pids     reply: lines of KEY=VALUE
//   ctxt   int32 GPU, int32 pid, int64 job                          reply: an int32
//
// The facts are from IpcFabricConfigClient.cpp and Config.cpp in Kineto, and ipcfabric/ in Dynolog.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/times.h"

namespace purlin {

// Anybody can write anything here, so it says nothing of who sent it.
struct KinetoMessage {
  bool is_poll = false;  // otherwise it registers a GPU
  bool idle = false;     // no profiler is active in the process, neither ours nor its own
  int32_t own_pid = 0;   // as the process sees it, which in a container is not the node's
};

absl::StatusOr<KinetoMessage> ParseKinetoMessage(std::string_view datagram);

// An empty configuration asks for nothing.
std::string KinetoPollReply(std::string_view configuration);
std::string KinetoContextReply();

// What a recording has besides operators, calls and kernels. Each slows the program.
// PROFILE_PROFILE_MEMORY is of no use here: PyTorch's allocators report only to a profiler that was
// started on their own thread.
struct TraceDetail {
  bool shapes = false;
  bool stacks = false;  // of Python, and with them the modules
};

// Either `calls` or `window_start` is set.
struct TraceRequest {
  // So many calls of an optimiser, from when their count is next a multiple of `round_up`.
  int calls = 0;
  int round_up = 1;
  int64_t window_start = 0;  // microseconds since 1970
  // With `calls`, a process that has never called an optimiser records this long instead, about two
  // seconds later. If it is 0, or before Kineto of September 2025, it ignores the request.
  Milliseconds window{};
  TraceDetail detail;
};

// Whether a configuration can name a file in this folder. Kineto takes '#' for a comment, '=' for a
// mistake and the first ".json" for the file's ending, and refuses "..".
bool KinetoCanNameFolder(std::string_view folder);

// Kineto writes STEM_PID.json.tmp from when it starts, and renames that to STEM_PID.json.
std::string KinetoConfiguration(const TraceRequest& request, std::string_view stem);

}  // namespace purlin
