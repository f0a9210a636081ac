#include "analysis/operators/python_frames.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "base/strings.h"
#include "shard/host_schema.h"

namespace purlin {

int32_t FrameOf(const Activity& activity, const GpuEvent& event) {
  for (const int32_t span : {event.owner, event.cause}) {
    if (span != kNoSpan && activity.spans[span].frame != kNoFrame) {
      return activity.spans[span].frame;
    }
  }
  return kNoFrame;
}

bool IsBackward(const Activity& activity, const GpuEvent& event) {
  return (event.owner != kNoSpan && activity.spans[event.owner].backward) ||
         (event.cause != kNoSpan && activity.spans[event.cause].backward);
}

int32_t FrameAround(const Activity& activity, int64_t thread, int64_t start, int64_t end) {
  const std::vector<PythonFrame>& frames = activity.frames;
  const auto later = std::ranges::upper_bound(
      activity.frames_by_time, std::pair(thread, start), {},
      [&](int32_t frame) { return std::pair(frames[frame].thread, frames[frame].start); });
  if (later == activity.frames_by_time.begin()) return kNoFrame;
  int32_t frame = *std::prev(later);
  if (frames[frame].thread != thread) return kNoFrame;
  while (frame != kNoFrame && frames[frame].end < end) frame = frames[frame].parent;
  return frame;
}

std::string_view ModuleName(const Activity& activity, int32_t frame) {
  if (frame == kNoFrame || activity.frames[frame].module == kNoFrame) return {};
  const std::string_view name = activity.NameOf(activity.frames[activity.frames[frame].module]);
  return name.substr(schema::kModulePrefix.size());
}

std::string ModulePath(const Activity& activity, int32_t frame) {
  std::vector<std::string> names;
  int32_t module = frame == kNoFrame ? kNoFrame : activity.frames[frame].module;
  for (; module != kNoFrame; module = activity.frames[module].outer_module) {
    names.emplace_back(ModuleName(activity, module));
  }
  std::ranges::reverse(names);
  return Join(names, " > ");
}

bool HasSourceFile(std::string_view name) { return Contains(name, "): "); }

// PyTorch cuts the folders of sys.path from the front of a file's name, where it can.
bool IsPytorchSource(std::string_view name) {
  return name.starts_with("torch/") || Contains(name, "-packages/torch/");
}

std::string_view PythonLine(const Activity& activity, int32_t frame) {
  for (; frame != kNoFrame; frame = activity.frames[frame].parent) {
    const std::string& name = activity.NameOf(activity.frames[frame]);
    if (HasSourceFile(name)) return name;
  }
  return {};
}

std::string_view UserLine(const Activity& activity, int32_t frame) {
  for (int32_t at = frame; at != kNoFrame; at = activity.frames[at].parent) {
    const std::string& name = activity.NameOf(activity.frames[at]);
    if (HasSourceFile(name) && !IsPytorchSource(name)) return name;
  }
  return PythonLine(activity, frame);
}

}  // namespace purlin
