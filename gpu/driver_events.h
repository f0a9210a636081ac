// The events of AMD's kernel driver, KFD: page faults, page migrations and queue evictions.
// rocprofv3 files them in its database like counters and host calls, but they belong to no launch.
#pragma once

#include <string_view>

namespace purlin {

// Takes the name of a counter, "KFD_QUEUE", or of a call, "ROCPROFILER_KFD_QUEUE_EVICT_SVM".
inline bool IsDriverEvent(std::string_view name) {
  return name.starts_with("KFD_") || name.starts_with("ROCPROFILER_KFD_");
}

}  // namespace purlin
