#include "analysis/operators/call_roles.h"

#include <string_view>

#include "base/strings.h"

namespace purlin {
CallRole RoleOfCall(std::string_view name) {
  if (!name.starts_with("hip") && !name.starts_with("cu")) return CallRole::kOther;
  if (Contains(name, "GraphLaunch")) return CallRole::kLaunchesGraph;
  if (Contains(name, "Launch") && Contains(name, "Kernel")) return CallRole::kLaunchesKernel;
  if (Contains(name, "StreamBeginCapture")) return CallRole::kBeginsCapture;
  if (Contains(name, "StreamEndCapture")) return CallRole::kEndsCapture;
  if (Contains(name, "DeviceSynchronize") || Contains(name, "CtxSynchronize")) {
    return CallRole::kWaitsForDevice;
  }
  return CallRole::kOther;
}

CallRole CallRoles::Of(const HostSpan& span) {
  if (span.kind != SpanKind::kCall || span.start == kNullInt) return CallRole::kOther;
  std::optional<CallRole>& role = known_[span.name];
  if (!role) role = RoleOfCall(texts_[span.name]);
  return *role;
}

}  // namespace purlin
