// PyTorch runs a backward pass on a thread of autograd's own, while the thread that called
// backward() waits. The ranges that are open on the waiting thread describe that work, so they are
// put around it.
//
// A thread is autograd's if nearly all of its kernels come from autograd's nodes. The thread that
// waits for it is the one that marks steps or a backward pass, or else launches the most kernels on
// its GPU. No other thread lends or borrows ranges, so a data loader keeps its own.
#pragma once

#include <cstddef>
#include <span>

#include "analysis/operators/activity.h"

namespace purlin {

// Sets `range` for the spans of autograd's threads that have none. The process's spans are the
// activity's from `first_span` on, nested, and its events have their `cause`.
void LendRangesToBackwardThreads(size_t first_span, std::span<const GpuEvent> events,
                                 Activity& activity);

}  // namespace purlin
