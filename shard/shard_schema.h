// The tables and columns of shards that hold launches. Frozen: these names are stored.
// Any column may be absent, and any value null.
#pragma once

#include <string_view>

namespace purlin::schema {

// One row per kernel launch, in any order. Copies and memsets do not belong here. A row with
// impossible timestamps stays, so that later launches still pair with the right ones of other
// passes.
inline constexpr std::string_view kLaunches = "launches";
inline constexpr std::string_view kKernel = "kernel";  // text, without a .kd suffix
inline constexpr std::string_view kDispatch = "dispatch";
inline constexpr std::string_view kStart = "start";  // nanoseconds on the node's clock
inline constexpr std::string_view kEnd = "end";
inline constexpr std::string_view kGpu = "gpu";
inline constexpr std::string_view kQueue = "queue";
inline constexpr std::string_view kStream = "stream";
inline constexpr std::string_view kThread = "thread";
inline constexpr std::string_view kCorrelation = "correlation";
inline constexpr std::string_view kKernelId = "kernel_id";
inline constexpr std::string_view kGrid = "grid";  // work-items, the product of the three below
inline constexpr std::string_view kGridX = "grid_x";
inline constexpr std::string_view kGridY = "grid_y";
inline constexpr std::string_view kGridZ = "grid_z";
inline constexpr std::string_view kWorkgroup = "workgroup";
inline constexpr std::string_view kWorkgroupX = "workgroup_x";
inline constexpr std::string_view kWorkgroupY = "workgroup_y";
inline constexpr std::string_view kWorkgroupZ = "workgroup_z";
inline constexpr std::string_view kLds = "lds";
inline constexpr std::string_view kScratch = "scratch";
inline constexpr std::string_view kVgprs = "vgprs";
inline constexpr std::string_view kAccumVgprs = "accum_vgprs";
inline constexpr std::string_view kSgprs = "sgprs";

// Row for row beside kLaunches: a column of numbers per counter, summed over its instances.
inline constexpr std::string_view kCounters = "counters";

// Values of ShardInfo.precedence.
inline constexpr int kLossyCopy = -20;  // a .pftrace; a workload's timestamps.csv and pass files
inline constexpr int kSecondary = -10;  // a merged counters.csv; a workload's side files
inline constexpr int kPrimary = 0;
inline constexpr int kComplete = 10;  // a database or JSON file that holds the whole run

}  // namespace purlin::schema
