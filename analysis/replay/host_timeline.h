// The moments on a rank's host threads that a replay needs: where calls to the GPU, waits for input
// and steps begin and end.
//
// Threads that take turns form one timeline. That is how autograd's thread takes over from the main
// thread and hands back: the time between the last call of one and the first call of the other is
// host time like any other. A thread that launches work while the main one does has its own.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/operators/activity.h"
#include "base/intervals.h"

namespace purlin {

// What a call means for the order of work.
enum class CallEffect : uint8_t {
  kNone,
  kLaunch,
  kCopy,          // it blocks if its copy ended before it did
  kBlockingCopy,  // it waits for its stream
  kRecordEvent,
  kStreamWait,  // makes a stream wait for an event
  kDeviceSync,
  kStreamSync,
  kEventSync,
  kAllocate,
  kFree,
  kCpuOperator,  // an outermost operator, in a recording without GPU work
};

struct HostPoint {
  // In the order that points of the same time take.
  enum class Kind : uint8_t { kCallEnd, kInputEnd, kStepEnd, kStepStart, kInputStart, kCallStart };

  int64_t time = 0;
  int64_t thread = kNullInt;
  Kind kind = Kind::kCallStart;
  CallEffect effect = CallEffect::kNone;
  int32_t index = 0;      // of the span, or of the step
  uint32_t timeline = 0;  // 0 is the main one
};

// In order of time. Without `steps`, the extent of the main timeline is step 0. Empty if no span
// has times.
std::vector<HostPoint> FindHostPoints(const Activity& activity, std::span<const Interval> steps);

}  // namespace purlin
