// The parts that the counter files of a rocprof-compute workload play, which only their names tell.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ingest/formats/format.h"

namespace purlin {

// SQ_LEVEL_WAVES for SQ_LEVEL_WAVES.csv and results_pmc_perf_SQ_LEVEL_WAVES_ACCUM.csv; else empty.
std::string_view LevelCounterOf(std::string_view file_name);

// Whether it is the timing pass, whose times the profiler also copies into pmc_perf.csv.
bool IsTimingPass(std::string_view file_name);

// A ShardInfo.precedence: side files and the timing pass only fill the main files' gaps.
int WorkloadPrecedence(std::string_view file_name);

// For Format::superseded: pmc_perf.csv is made from results_* or holds all of pmc_perf_N.csv.
bool IsSupersededInWorkload(const InputFile& file, std::span<const std::string> names_beside);

}  // namespace purlin
