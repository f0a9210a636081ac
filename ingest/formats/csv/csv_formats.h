// The CSV files in which AMD's profilers record launches, counters and GPUs.
#pragma once

#include "base/csv.h"
#include "ingest/formats/format.h"

namespace purlin {

// For Format::recognises, where a file is known by its header.
template <bool (*kAccepts)(const CsvHeader&)>
bool HasCsvHeader(const InputFile& file) {
  return FindCsvHeader(file.head, kAccepts).has_value();
}

// Results that other tools, or purlin, computed. List it before the others.
extern const Format kDerivedCsvFormat;

// A row for each launch and counter: rocprofv3's counter collection, rocprof-compute's results_*.
extern const Format kLongCountersFormat;

// A row for each launch, with a column for each counter if there are any: kernel traces, rocprof
// v1 and v2 results, pmc_perf.csv and its side files, Roofline Extractor's counters.csv. List it
// after the long format.
extern const Format kLaunchRowsFormat;

extern const Format kAgentInfoFormat;

// The API and marker traces of rocprofv3, and its trace of memory copies.
extern const Format kHostCallsFormat;
extern const Format kMemoryCopiesFormat;

// rocprofv2's trace of kernels and copies together. List it before the launches' rows.
extern const Format kGpuOperationsFormat;

}  // namespace purlin
