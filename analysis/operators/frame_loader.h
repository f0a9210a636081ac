// Reads Python frames out of shards, and gives each span its frame. For Activity and the graph
// captures; python_frames.h is for those who use the result.
//
// A span's frame is the innermost one on its thread that holds its middle. The middle is used since
// frames and calls are stamped by different clocks, which may disagree at the edges.
//
// A backward pass runs outside the frames of the model. Each of autograd's nodes has the sequence
// number of the forward operator that made it, so the node and all within it take that operator's
// frame. Python code that a node runs, as activation checkpointing does, keeps its own frames.
#pragma once

#include <cstddef>
#include <vector>

#include "analysis/operators/activity.h"

namespace purlin {

// Appends the shard's frames to the activity's, and sets `frame` and `backward` for `spans` from
// `first` on, which are that shard's and nested. A capture's frames are left without times.
absl::Status LoadFrames(const Shard& shard, Activity& activity, std::vector<HostSpan>& spans,
                        size_t first);

// Fills `frames_by_time`, once all frames are loaded.
void IndexFrames(Activity& activity);

}  // namespace purlin
