// The properties and tables of shards that describe a rocprof-compute workload. Frozen: these names
// are stored. All such shards have the role CONTEXT.
#pragma once

#include <string_view>

#include "shard/shard_schema.h"

namespace purlin::schema {

// Formats. The shard of sysinfo.csv has one Gpu, whose properties are its columns; those of the
// other two have properties of their own.
inline constexpr std::string_view kSystemInfoFormat = "sysinfo";
inline constexpr std::string_view kEmpiricalPeaksFormat = "empirical_peaks";
inline constexpr std::string_view kProfilingConfigFormat = "profiling_config";

// Follows a column's name in roofline.csv, as in formulas: "HBMBw_empirical_peak".
inline constexpr std::string_view kEmpiricalPeakSuffix = "_empirical_peak";

// Block IDs and aliases, with commas between them. Absent if everything was profiled.
inline constexpr std::string_view kFilterBlocks = "filter_blocks";
// "kernel", or another policy that also tells launch sizes apart. Absent without multiplexing.
inline constexpr std::string_view kMultiplexing = "iteration_multiplexing";
// How many sets of counters took turns.
inline constexpr std::string_view kCounterSets = "counter_sets";

// One row per operator call of one pass: correlation, and the text columns below.
inline constexpr std::string_view kOperatorMarkers = "operator_markers";
// From the outermost operator in, with '/' between names. Within a name %2F is '/' and %25 is '%'.
inline constexpr std::string_view kOperatorPath = "path";
// For each name of the path, which call it is and from where: "1@net.py:50/#2@aten:0".
inline constexpr std::string_view kOperatorContext = "context";
inline constexpr std::string_view kBackend = "backend";  // "torch" or "triton"
inline constexpr std::string_view kProcess = "process";  // correlations are unique within one

// One row per launch of the same pass: kernel, correlation, process, start and end.
inline constexpr std::string_view kOperatorLaunches = "operator_launches";
// A property of both kinds of shard, equal for the two files of one pass.
inline constexpr std::string_view kOperatorPass = "operator_pass";

}  // namespace purlin::schema
