// What the installed rocprofv3 accepts, and which counters it has.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "base/status.h"

namespace purlin {

// The defaults are those of ROCm 7, for a profiler that exists on the compute nodes alone.
struct RocprofDialect {
  // No -f, perhaps no --pmc, and no further counters: 6.4 takes their definitions, but ignores
  // them.
  bool is_rocm6 = false;
  std::set<std::string, std::less<>> counters;  // empty if it did not list those of the GPU

  // True if `errors` holds rocprofv3's own refusal of a flag that ROCm 6 lacks, and that is news.
  bool LearnFrom(std::string_view errors);
};

// `gfx` is the architecture whose counters matter, or empty. It fails only if the user interrupts
// it.
absl::StatusOr<RocprofDialect> AskProfiler(const std::string& profiler, std::string_view gfx);

// A part of `path` that rocprofv3 would replace, such as "%" or "{pid}"; empty if there is none.
std::string PlaceholderIn(const std::string& path);

// From the output of `rocprofv3 --list-avail`, the counters of the first GPU of that architecture.
std::set<std::string, std::less<>> ListedCounters(std::string_view listing, std::string_view gfx);

// On the PATH, or else in $ROCM_PATH/bin or /opt/rocm/bin; empty if it is in none.
std::string FindRocmProgram(const std::string& name);

}  // namespace purlin
