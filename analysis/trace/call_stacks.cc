#include "analysis/trace/call_stacks.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <functional>

#include "analysis/operators/python_frames.h"
#include "base/cancellation.h"
#include "base/strings.h"

namespace purlin {
namespace {

// For each frame, the first frame that has the same stack, or kNoFrame if its stack is empty.
std::vector<int32_t> FindEqualStacks(const Activity& activity) {
  std::vector<int32_t> equal(activity.frames.size());
  absl::flat_hash_map<std::pair<int32_t, TextId>, int32_t> known;
  for (int32_t i = 0; i < std::ssize(equal); ++i) {
    const PythonFrame& frame = activity.frames[i];
    equal[i] = frame.parent == kNoFrame ? kNoFrame : equal[frame.parent];
    if (HasSourceFile(activity.NameOf(frame))) {
      equal[i] = known.try_emplace({equal[i], frame.name}, i).first->second;
    }
  }
  return equal;
}

std::string TextOfStack(const Activity& activity, int32_t frame) {
  std::vector<std::string> functions;
  for (; frame != kNoFrame; frame = activity.frames[frame].parent) {
    const std::string& name = activity.NameOf(activity.frames[frame]);
    if (!HasSourceFile(name)) continue;
    if (functions.size() == CallStackTotals::kMaxFunctions) {
      functions.emplace_back("...");
      break;
    }
    functions.push_back(name);
  }
  std::ranges::reverse(functions);
  return Join(functions, " > ");
}

}  // namespace

CallStackTotals CallStackTotals::Of(const Activity& activity, bool include_unlinked) {
  const std::vector<int32_t> equal = FindEqualStacks(activity);
  std::map<std::pair<int32_t, bool>, WeightedTime> times;
  for (const GpuEvent& event : activity.events) {
    UnwindIfCancelled();
    if (event.kind != GpuEvent::Kind::kKernel || (event.unlinked && !include_unlinked)) continue;
    const int32_t frame = FrameOf(activity, event);
    const int32_t stack = frame == kNoFrame ? kNoFrame : equal[frame];
    times[{stack, IsBackward(activity, event)}].Add(event.end - event.start);
  }
  CallStackTotals totals;
  for (const auto& [key, time] : times) {
    const auto [frame, backward] = key;
    const CallStackTime row = {TextOfStack(activity, frame), std::string(UserLine(activity, frame)),
                               std::string(PythonLine(activity, frame)), backward};
    totals.rows_.try_emplace({row.stack, backward}, row).first->second.kernels.Add(time, 1);
  }
  return totals;
}

void CallStackTotals::Merge(const CallStackTotals& other, double weight) {
  for (const auto& [key, theirs] : other.rows_) {
    const auto [entry, is_new] = rows_.try_emplace(key, theirs);
    if (is_new) entry->second.kernels = {};
    entry->second.kernels.Add(theirs.kernels, weight);
  }
}

std::vector<CallStackTime> CallStackTotals::Finish() && {
  std::vector<CallStackTime> rows;
  double total = 0;
  for (auto& [key, row] : rows_) {
    total += row.kernels.weighted;
    rows.push_back(std::move(row));
  }
  if (std::ranges::all_of(rows, [](const auto& row) { return row.stack.empty(); })) return {};
  for (CallStackTime& row : rows) row.percent = 100 * row.kernels.weighted / total;
  std::ranges::stable_sort(rows, std::greater(),
                           [](const CallStackTime& row) { return row.kernels.weighted; });
  return rows;
}

}  // namespace purlin
