// What a call of the HIP or CUDA runtime does to the GPU, judged by its name.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "analysis/operators/activity.h"

namespace purlin {

enum class CallRole : uint8_t {
  kOther,
  kLaunchesKernel,
  kLaunchesGraph,
  kBeginsCapture,
  kEndsCapture,
  kWaitsForDevice,
};

CallRole RoleOfCall(std::string_view name);
inline bool IsLaunch(CallRole role) {
  return role == CallRole::kLaunchesKernel || role == CallRole::kLaunchesGraph;
}

// Judges each name once.
class CallRoles {
 public:
  explicit CallRoles(const StringPool& texts) : texts_(texts), known_(texts.size()) {}

  // kOther for any span but a call with times.
  CallRole Of(const HostSpan& span);
  bool Launches(const HostSpan& span) { return IsLaunch(Of(span)); }

 private:
  const StringPool& texts_;
  std::vector<std::optional<CallRole>> known_;
};

}  // namespace purlin
