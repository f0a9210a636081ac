// A step while RankSteps::Of works it out.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "analysis/merge/timeline.h"
#include "analysis/operators/activity.h"
#include "proto/summary.pb.h"

namespace purlin {

struct StepMark {
  std::string name;
  Interval host;
  Interval gpu = {INT64_MAX, INT64_MIN};
  Interval main = {INT64_MAX, INT64_MIN};  // its work on the rank's busiest stream
  uint32_t shard = 0;                      // the recording that it is part of
  pb::StepTotals totals;
  bool lacks_start = false;  // the recording began within it
  bool lacks_end = false;    // the recording ended before its work did
  bool lost_kernels = false;

  bool has_work() const { return gpu.start <= gpu.end; }
  bool has_main_work() const { return main.start <= main.end; }
  bool is_whole() const { return !lacks_start && !lacks_end && !lost_kernels; }
};

// The position of the mark within which the host did something at `time`, or -1.
int32_t MarkAt(std::span<const StepMark> marks, int64_t time);

// When the host launched the event or, if that was not traced, when it ran.
int64_t LaunchTimeOf(const Activity& activity, const GpuEvent& event);

// Finds the steps that the trace holds only a part of. Some have launch calls without kernels. The
// others are the first or last of a recording, were open when it began or ended, and launched less
// than the steps in between: either the start (or end) of the same kernels, or clearly fewer in
// clearly less time. `of_event` holds each event's position in `marks`, which all have work.
void FindPartialSteps(const Activity& activity, std::span<const int32_t> of_event,
                      std::span<StepMark> marks);

}  // namespace purlin
