// Work that outlasts later work of its own stream, which a GPU cannot do. A tracer writes that in
// two cases: it stamped an end late, or it filed several streams as one.
//
//   late end stamp                       several streams as one
//   |A--------------------------->       |A----------| |A----------|
//       |B| |C| |A| |B| |C|                |B| |C|       |B| |C|
//
// A late stamp is an accident, and a program repeats itself. So the overlap is real if the long
// event lasts about as long as the other launches of its kernel, or if the stream regularly falls
// quiet and resumes just when such events end. Any other event that outlasts two whole later ones
// is ended where the next starts. Neighbours that merely overlap, as with programmatic dependent
// launch, are left alone.
#pragma once

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "shard/shard.h"

namespace purlin {

struct StreamWork {
  int64_t gpu = kNullInt;
  int64_t stream = kNullInt;
  int64_t queue = kNullInt;
  int64_t start = 0;
  int64_t end = 0;
  int64_t bytes = kNullInt;  // of a copy or fill
  uint32_t name = 0;         // equal for launches of one kernel, or copies of one direction
  uint32_t index = 0;        // the caller's own
  bool is_kernel = true;
};

struct Overruns {
  std::vector<StreamWork> ended;  // with their new ends
  int64_t kept = 0;               // events whose overlap is real
};

// `work` is in any order, and all of it has a stream.
Overruns FindOverruns(std::vector<StreamWork> work);

}  // namespace purlin
