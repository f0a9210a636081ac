// JAX's .xplane.pb: kernels and copies, each under the run of the XLA instruction that launched it.
#pragma once

#include "ingest/formats/format.h"

namespace purlin {

extern const Format kXPlaneFormat;

// JAX also saves each profile as HOST.trace.json.gz, without shapes.
extern const Format kXPlaneCopyFormat;

}  // namespace purlin
