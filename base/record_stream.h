// Records that are made on demand, for a result that has one for each launch.
#pragma once

#include <functional>

#include "base/status.h"

namespace purlin {

// Gives the records to `take` in order, until that returns false. It may be called more than once,
// and must own what it reads.
template <typename Record>
using RecordStream = std::function<absl::Status(const std::function<bool(const Record&)>& take)>;

}  // namespace purlin
