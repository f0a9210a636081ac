// The tables of shards that hold what PyTorch records of Python, of memory and of synchronisation.
// Frozen: these names are stored. A shard may lack any of them, and any value may be null. Columns
// shared with launches and spans are in shard_schema.h and trace_schema.h.
#pragma once

#include <string_view>

namespace purlin::schema {

// One row per Python frame that was kept: name, thread, start, end. By thread, then start, the
// outer first. Threads are numbered as in the spans.
inline constexpr std::string_view kFrames = "frames";
// The name of a frame that is a call of an nn.Module begins with this.
inline constexpr std::string_view kModulePrefix = "nn.Module: ";

// One row per GPU: gpu, and the highest values of two counts of PyTorch's caching allocator.
inline constexpr std::string_view kMemory = "memory";
inline constexpr std::string_view kPeakAllocated = "peak_allocated";  // bytes in tensors
inline constexpr std::string_view kPeakReserved = "peak_reserved";    // bytes taken from the driver

// One row per synchronising call of which the trace says more than its name, in any order:
// correlation (the call's), gpu, stream (which waits, or is waited for) and, for a wait on an
// event, the columns below.
inline constexpr std::string_view kWaits = "waits";
inline constexpr std::string_view kAwaitedStream = "awaited_stream";
inline constexpr std::string_view kRecordCorrelation = "record_correlation";

// A property of a shard of role LAUNCHES that has no kernel. It stands for its process only because
// the source had nothing else.
inline constexpr std::string_view kHostOnlyProperty = "host_only";

}  // namespace purlin::schema
