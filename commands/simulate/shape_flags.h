// The flags that describe one shape. Those for sizes are TraceLens' flags too.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/simulate/shape_sheet.h"
#include "commands/flags.h"

namespace purlin {

std::vector<FlagSpec> ShapeFlags();

// The shape, as a sheet with one row. `warnings` gets the flags that were ignored.
absl::StatusOr<ShapeSheet> SheetOfShapeFlags(const Flags& flags, std::string_view type,
                                             std::vector<std::string>& warnings);

// If one of `refused` is among `flags`, an error that names it and goes on with `why`.
absl::Status RefuseGivenFlags(const std::vector<FlagSpec>& refused, const Flags& flags,
                              std::string_view why);

}  // namespace purlin
