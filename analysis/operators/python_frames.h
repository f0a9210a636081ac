// From which nn.Module and Python function a span, a GPU event or a stretch of host time comes.
//
//   const int32_t frame = FrameOf(activity, event);  // or span.frame, or FrameAround(...)
//   ModuleName(activity, frame);  // "Linear_3"
//   ModulePath(activity, frame);  // "Model_0 > Block_1 > Linear_3"
//   PythonLine(activity, frame);  // "torch/nn/modules/linear.py(124): forward"
//   UserLine(activity, frame);    // "model.py(57): forward"
//
// The texts are empty for kNoFrame, and where the stack has no such frame. PyTorch records the line
// at which a function begins, and not the line that was running.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "analysis/operators/activity.h"

namespace purlin {

// That of the event's operator, which for a replayed graph is the operator in the capture.
int32_t FrameOf(const Activity& activity, const GpuEvent& event);
// Whether it was launched within a backward pass. Known only where the trace has frames.
bool IsBackward(const Activity& activity, const GpuEvent& event);
// The innermost frame that was open on a thread from `start` to `end`.
int32_t FrameAround(const Activity& activity, int64_t thread, int64_t start, int64_t end);

// Of the innermost module.
std::string_view ModuleName(const Activity& activity, int32_t frame);
std::string ModulePath(const Activity& activity, int32_t frame);

// The innermost function that has a source file.
std::string_view PythonLine(const Activity& activity, int32_t frame);
// The innermost one outside PyTorch itself, or failing that PythonLine.
std::string_view UserLine(const Activity& activity, int32_t frame);

// Whether a frame of this name is a function with a source file, and whether that is PyTorch's.
bool HasSourceFile(std::string_view name);
bool IsPytorchSource(std::string_view name);

}  // namespace purlin
