// The files that rocprof-compute writes beside a workload's counters (shard/workload_schema.h).
#pragma once

#include "ingest/formats/format.h"

namespace purlin {

Format SystemInfoFormat();       // sysinfo.csv
Format EmpiricalPeaksFormat();   // roofline.csv
Format ProfilingConfigFormat();  // profiling_config.yaml

// The two files of a pass with --torch-trace or --triton-trace. They look like rocprofv3's marker
// and counter files, so their readers must be tried before those.
Format OperatorMarkersFormat();
Format OperatorLaunchesFormat();

}  // namespace purlin
