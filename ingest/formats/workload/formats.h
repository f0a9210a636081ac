// The files that rocprof-compute writes beside a workload's counters (shard/workload_schema.h).
#pragma once

#include "ingest/formats/format.h"

namespace purlin {

extern const Format kSystemInfoFormat;       // sysinfo.csv
extern const Format kEmpiricalPeaksFormat;   // roofline.csv
extern const Format kProfilingConfigFormat;  // profiling_config.yaml

// The two files of a pass with --torch-trace or --triton-trace. They look like rocprofv3's marker
// and counter files, so their readers must be tried before those.
extern const Format kOperatorMarkersFormat;
extern const Format kOperatorLaunchesFormat;

}  // namespace purlin
