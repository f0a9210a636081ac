// What purlin needs of an XSpace, the contents of JAX's .xplane.pb. Memory follows the GPU's events
// and the calls that launched them; the host's other events are passed over.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/string_pool.h"
#include "ingest/formats/format.h"
#include "ingest/formats/jax/hlo_operators.h"

namespace purlin {

// Texts are ids in XSpace::texts, and times are nanoseconds.
struct XEvent {
  int64_t start = kNullInt;
  int64_t end = kNullInt;
  int64_t line = 0;  // the stream or thread
  int64_t correlation = kNullInt;
  int64_t program = kNullInt;
  int32_t gpu = 0;
  uint32_t name = 0;
  uint32_t instruction = 0;
  uint32_t details = 0;  // "grid:8,1,1 block:256,1,1" or "kind:HtoD size:4096"
  enum class Kind : uint8_t { kKernel, kCopy, kFill } kind = Kind::kKernel;
};

struct XSpace {
  static absl::StatusOr<XSpace> Read(ReadContext& context);

  StringPool texts;    // id 0 is the empty text
  pb::ShardInfo info;  // host, GPUs and skips
  std::vector<XEvent> gpu_events;
  absl::flat_hash_map<int64_t, XEvent> calls;  // by correlation
  std::vector<XEvent> steps;
  absl::flat_hash_map<int64_t, StringMap<HloOperator>> programs;
};

bool IsXSpace(const InputFile& file);

}  // namespace purlin
