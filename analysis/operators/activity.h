// What one rank did: the spans on its host threads, and the events on its GPUs, tied together.
//
//   host thread   |ProfilerStep#4 ......................................|   range
//                    |aten::linear ...................|                     operator
//                       |aten::addmm ..............|                        operator (`owner`)
//                           |hipLaunchKernel, id 17|                        call (`cause`)
//   GPU stream                                         |Cijk_..., id 17|    event
//
// An event is tied to the call that has its correlation id, and through that call to the operators
// and ranges that were open on its thread. When the event ran plays no part, since the GPU may be
// far behind the host. launch_links.h repairs faulty ids, graph_replay.h gives operators to the
// kernels of a replayed graph, and backward_threads.h gives ranges to autograd's threads.
//
//   ASSIGN_OR_RETURN(const Activity activity, Activity::Of(rank));
//   for (const GpuEvent& event : activity.events) {
//     if (event.range != kNoSpan) activity.NameOf(activity.spans[event.range]);
//   }
//
// All times are nanoseconds on the rank's own clock, and cannot be compared with another rank's.
// The launch of an event is the only dependency that is resolved here. The order within a stream
// follows from `events`. A call that waits for the GPU is an ordinary span (see call_roles.h), and
// has an entry in `waits` if the trace says what it waits for. python_frames.h tells from which
// nn.Module and Python function a span or an event comes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/merge/rank.h"
#include "analysis/operators/gpu_events.h"
#include "base/string_pool.h"
#include "shard/trace_schema.h"

namespace purlin {

inline constexpr int32_t kNoFrame = -1;

struct HostSpan {
  SpanKind kind = SpanKind::kCall;
  // It runs within a node of autograd's backward pass. Set only where the trace has Python frames.
  bool backward = false;
  TextId name = 0;
  int64_t thread = kNullInt;
  int64_t start = kNullInt;  // null, with `end`, for a span that has no host time
  int64_t end = kNullInt;
  int64_t correlation = kNullInt;
  int64_t sequence = kNullInt;  // shared by an operator and its backward
  // Operators and calls nest among themselves, and ranges among themselves. Both of these come
  // before this span in Activity::spans, except for a range of the thread that waits while this
  // one runs its backward pass (backward_threads.h).
  int32_t parent = kNoSpan;  // the innermost operator or call around an operator or call
  int32_t range = kNoSpan;   // the innermost kRange around any span
  // Into Activity::frames: the innermost frame around it. In a backward pass, that of the forward
  // operator, if the trace ties the two.
  int32_t frame = kNoFrame;
  // As in shard/trace_schema.h.
  TextId dims = 0;
  TextId strides = 0;
  TextId types = 0;
  TextId values = 0;
  TextId work = 0;
  TextId kernel = 0;
  int32_t collective = -1;  // into Activity::collectives
};

// One call of a Python function or of an nn.Module. The reader keeps only those around operators
// and calls, and the long ones (ingest/formats/pytorch_frames.h).
struct PythonFrame {
  TextId name =
      0;  // "train.py(88): log_metrics", "<built-in function sleep>", "nn.Module: Linear_3"
  // Into Activity::frames, and never after this frame.
  int32_t parent = kNoFrame;
  int32_t module = kNoFrame;  // the innermost nn.Module, which may be this frame
  // For an nn.Module, the one that it is part of. It may come after this frame.
  int32_t outer_module = kNoFrame;
  int64_t thread = kNullInt;  // these three are null for a frame of a graph's capture
  int64_t start = kNullInt;
  int64_t end = kNullInt;
};

// What a CUDA trace says about a synchronising call. What it leaves out is null or kNoSpan.
struct RecordedWait {
  int32_t call = kNoSpan;
  int64_t gpu = kNullInt;
  // The stream that is made to wait, or that the host waits for. Null if the host waits for an
  // event or for the whole GPU.
  int64_t stream = kNullInt;
  // For a wait on an event: the stream on which it was recorded, and the call that recorded it.
  int64_t awaited_stream = kNullInt;
  int32_t record_call = kNoSpan;
};

struct CollectiveDetails {
  TextId name = 0;
  TextId element_type = 0;
  TextId group = 0;
  TextId group_ranks = 0;
  int64_t elements_in = kNullInt;
  int64_t elements_out = kNullInt;
  int64_t group_size = kNullInt;
  int64_t peer = kNullInt;  // of a send or a receive
};

// A call that launched a kernel or a graph, of which the trace has no record.
struct EmptyLaunch {
  int32_t call = kNoSpan;
  bool lost = false;  // by the tracer; otherwise the recording may have ended first
};

// A span of Activity::captures.
struct CapturedSpan {
  int32_t capture = 0;
  int32_t span = kNoSpan;
};

// It must not outlive the rank.
struct Activity {
  static absl::StatusOr<Activity> Of(const Rank& rank);

  const std::string& NameOf(const HostSpan& span) const { return texts[span.name]; }
  const std::string& NameOf(const GpuEvent& event) const { return texts[event.name]; }
  const std::string& NameOf(const PythonFrame& frame) const { return texts[frame.name]; }

  StringPool texts;
  // Process by process: those with times by thread, then start, the longer first; then those
  // without. Last come the copies of captured spans that each graph replay gets, which have no
  // times or thread.
  std::vector<HostSpan> spans;
  std::vector<size_t> first_spans;  // where each process begins in `spans`
  // The spans that were recorded while graphs were captured, and the original of each such copy.
  std::vector<std::vector<HostSpan>> captures;
  std::vector<CapturedSpan> originals;
  // By start. Empty if the rank has no timing, or only host events.
  GpuEvents events;
  std::vector<CollectiveDetails> collectives;
  std::vector<EmptyLaunch> empty_launches;
  // Empty unless the trace was recorded with with_stack=True.
  std::vector<PythonFrame> frames;
  std::vector<int32_t> frames_by_time;  // those with times, by thread, then start, the outer first
  std::vector<RecordedWait> waits;      // by call
  // What Rank::skips does not already hold.
  Skips skips;
};

}  // namespace purlin
