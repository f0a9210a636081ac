// Why a launch call has no kernel in the trace: the tracer lost the record, or the recording ended
// before the kernel did. Only the first is a fault.
//
// A call does not say which stream it launched into, so it counts as lost only if no stream could
// still have held its kernel at the end. That is so if the program later waited for the device.
// Otherwise the busiest stream must have run work that was launched later, early enough for a
// kernel on another stream to finish too; and no stream may have been working off earlier launches
// up to the end. Calls after the busiest stream's last launch are lost if they go on for long after
// that stream fell silent.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/operators/activity.h"

namespace purlin {

// `calls` are the spans without a kernel, by start; there is at least one. `events` are those of
// their process. `last_device_wait` is when the last wait for the whole device began.
std::vector<EmptyLaunch> JudgeEmptyLaunches(std::span<const HostSpan> spans,
                                            std::span<const GpuEvent> events,
                                            std::span<const int32_t> calls,
                                            int64_t last_device_wait);

}  // namespace purlin
