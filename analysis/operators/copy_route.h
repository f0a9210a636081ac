// Between which memories a copy moves data, judged by the name that its profiler gives it:
// "Memcpy DtoH (Device -> Pageable)", "MEMORY_COPY_HOST_TO_DEVICE", "CopyDeviceToHost",
// "MemcpyH2D".
#pragma once

#include <cstdint>
#include <string_view>

namespace purlin {

struct CopyRoute {
  enum class Direction : uint8_t {
    kUnknown,
    kHostToDevice,
    kDeviceToHost,
    kDeviceToDevice,
    kPeerToPeer,
    kHostToHost,
  };
  // Only CUDA's traces say which. The host waits for a copy to pageable memory, and stages a copy
  // from it.
  enum class HostMemory : uint8_t { kUnknown, kPageable, kPinned };

  Direction direction = Direction::kUnknown;
  HostMemory host_memory = HostMemory::kUnknown;
};

CopyRoute RouteOfCopy(std::string_view name);

}  // namespace purlin
