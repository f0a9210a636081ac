// The CSV files in which AMD's profilers record launches, counters and GPUs.
#pragma once

#include "ingest/formats/format.h"

namespace purlin {

// Results that other tools, or purlin, computed. List it before the others.
Format DerivedCsvFormat();

// A row for each launch and counter: rocprofv3's counter collection, rocprof-compute's results_*.
Format LongCountersFormat();

// A row for each launch, with a column for each counter if there are any: kernel traces, rocprof
// v1 and v2 results, pmc_perf.csv and its side files, Roofline Extractor's counters.csv. List it
// after the long format.
Format LaunchRowsFormat();

Format AgentInfoFormat();

// The API and marker traces of rocprofv3, and its trace of memory copies.
Format HostCallsFormat();
Format MemoryCopiesFormat();

// rocprofv2's trace of kernels and copies together. List it before the launches' rows.
Format GpuOperationsFormat();

}  // namespace purlin
