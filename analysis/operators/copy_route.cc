#include "analysis/operators/copy_route.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/strings.h"

namespace purlin {

CopyRoute RouteOfCopy(std::string_view name) {
  using enum CopyRoute::Direction;
  // As Kineto, rocprofv3, rocprof and XLA spell each.
  using Spellings = std::array<std::string_view, 4>;
  constexpr std::array<std::pair<CopyRoute::Direction, Spellings>, 5> kDirections = {{
      {kHostToDevice, {"HtoD", "HOST_TO_DEVICE", "HostToDevice", "H2D"}},
      {kDeviceToHost, {"DtoH", "DEVICE_TO_HOST", "DeviceToHost", "D2H"}},
      {kDeviceToDevice, {"DtoD", "DEVICE_TO_DEVICE", "DeviceToDevice", "D2D"}},
      {kPeerToPeer, {"PtoP", "PEER_TO_PEER", "PeerToPeer", "P2P"}},
      {kHostToHost, {"HtoH", "HOST_TO_HOST", "HostToHost", "H2H"}},
  }};
  CopyRoute route;
  for (const auto& [direction, spellings] : kDirections) {
    if (std::ranges::any_of(spellings, [&](auto word) { return Contains(name, word); })) {
      route.direction = direction;
    }
  }
  if (Contains(name, "Pinned")) route.host_memory = CopyRoute::HostMemory::kPinned;
  if (Contains(name, "Pageable")) route.host_memory = CopyRoute::HostMemory::kPageable;
  return route;
}

}  // namespace purlin
