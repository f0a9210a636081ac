// The PyTorch profiler's Chrome-trace JSON, from AMD and NVIDIA GPUs, and the list of graph
// captures that vLLM and SGLang write beside theirs.
#pragma once

#include "ingest/formats/format.h"

namespace purlin {

extern const Format kPytorchTrace;
extern const Format kPytorchCaptureList;

}  // namespace purlin
