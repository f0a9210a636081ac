#include "analysis/operators/call_roles.h"

#include <string_view>

#include "analysis/operators/kernel_traits.h"
#include "base/strings.h"

namespace purlin {
namespace {

// From CUDA 13 on, `kernel<<<...>>>()` compiles to a call of __cudaLaunchKernel. A call on a
// graph's node, such as cudaGraphAddMemcpyNode, only describes work.
bool ActsOnGpu(std::string_view name) {
  return (name.starts_with("hip") || name.starts_with("cu") || name.starts_with("__cudaLaunch")) &&
         !Contains(name, "Node");
}

}  // namespace

CallEffect EffectOfCall(std::string_view name) {
  using enum CallEffect;
  if (!ActsOnGpu(name)) return kNone;
  if (Mentions(name, {"DeviceSynchronize", "CtxSynchronize", "ThreadSynchronize"}))
    return kDeviceSync;
  if (Contains(name, "StreamSynchronize")) return kStreamSync;
  if (Contains(name, "EventSynchronize")) return kEventSync;
  if (Contains(name, "StreamWaitEvent")) return kStreamWait;
  if (Contains(name, "EventRecord")) return kRecordEvent;
  if (Mentions(name, {"EventQuery", "StreamQuery"})) return kPoll;
  if (Contains(name, "Memcpy")) return Contains(name, "Async") ? kCopy : kBlockingCopy;
  if (Contains(name, "Free")) return Contains(name, "Async") ? kAllocate : kFree;
  return Mentions(name, {"Malloc", "Alloc", "MemCreate", "MemMap", "MemUnmap", "MemRelease",
                         "MemSetAccess", "HostRegister", "HostUnregister"})
             ? kAllocate
             : kNone;
}

bool WaitsForInput(std::string_view name) { return ContainsIgnoringCase(name, "DataLoader"); }

CallRole RoleOfCall(std::string_view name) {
  if (!ActsOnGpu(name)) return CallRole::kOther;
  if (Contains(name, "GraphLaunch")) return CallRole::kLaunchesGraph;
  if (Contains(name, "Launch") && Contains(name, "Kernel")) return CallRole::kLaunchesKernel;
  if (Contains(name, "StreamBeginCapture")) return CallRole::kBeginsCapture;
  if (Contains(name, "StreamEndCapture")) return CallRole::kEndsCapture;
  return EffectOfCall(name) == CallEffect::kDeviceSync ? CallRole::kWaitsForDevice
                                                       : CallRole::kOther;
}

CallRole CallRoles::Of(const HostSpan& span) {
  if (span.kind != SpanKind::kCall || span.start == kNullInt) return CallRole::kOther;
  std::optional<CallRole>& role = known_[span.name];
  if (!role) role = RoleOfCall(texts_[span.name]);
  return *role;
}

}  // namespace purlin
