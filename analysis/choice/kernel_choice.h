// Which kernels an analysis looks at: --kernel and --kernel-name.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"

namespace purlin {

// The ways to read a pattern, from the strictest. The first that finds a kernel counts. They are: a
// whole name, a part of one, a part of the short name that tables show, a shell pattern for a whole
// name, a regular expression, and a name that a table has cut with "…", in any letter case.
std::vector<std::function<bool(const std::string&)>> ReadingsOfKernelPattern(
    const std::string& pattern);

// Says for each of `kernels` whether it is picked; all are if nothing is asked for. A pattern that
// is a number, or a list of numbers that no name holds, gives positions in `kernels`.
//
// `names` are whole names, and never patterns. They are kept while other filters change, so one
// that is not among `kernels` only gives a warning, unless nothing else is picked.
absl::StatusOr<std::vector<bool>> PickKernels(std::span<const std::string> patterns,
                                              std::span<const std::string> names,
                                              std::span<const std::string> kernels,
                                              std::vector<std::string>& warnings);

}  // namespace purlin
