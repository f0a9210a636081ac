// Chooses the Python frames of a PyTorch trace that are worth storing (shard/host_schema.h).
//
// With with_stack=True, nine in ten events can be frames, and most say nothing about the job's
// time. A frame is kept if it is a call of an nn.Module, if an operator or a runtime call begins
// within it, or if it is long enough to explain a gap. Threads without operators or calls keep
// none. Events come in any order, so the candidates wait in memory until the trace has been read.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string_view>
#include <utility>
#include <vector>

#include "base/string_pool.h"
#include "shard/shard_writer.h"

namespace purlin {

// A process id and a thread id, as a trace states them.
using TraceThread = std::pair<int64_t, int64_t>;

class PytorchFrames {
 public:
  // Bounds the memory of reading (24 MB) and the size of the shard. A step of a large model has
  // about 50,000 candidates. Past the limit, the shortest functions give way, with a warning.
  static constexpr size_t kMaxFunctions = 1'000'000;

  explicit PytorchFrames(size_t max_functions = kMaxFunctions) : max_functions_(max_functions) {}

  // Judged before the rest of the event is read, since most frames end here.
  static bool IsCandidate(std::string_view name, int64_t length_ns);
  void Add(TraceThread thread, std::string_view name, int64_t start, int64_t length_ns);

  // `thread` is the number that the span has in the shard.
  void NoteSpan(int64_t thread, int64_t start) { span_starts_[thread].push_back(start); }

  // `threads` gives those numbers.
  void Write(const absl::flat_hash_map<TraceThread, int64_t>& threads, ShardWriter& shard);

 private:
  struct Frame {
    int64_t start;
    int64_t end;
    uint32_t name;
    bool is_module;
  };

  void DropShortestFunctions();

  size_t max_functions_;
  size_t functions_ = 0;
  int64_t min_length_ns_ = 0;  // of a function; rises only past the limit
  int64_t dropped_ = 0;
  StringPool names_;
  absl::flat_hash_map<TraceThread, std::deque<Frame>> frames_;
  absl::flat_hash_map<int64_t, std::vector<int64_t>> span_starts_;
};

}  // namespace purlin
