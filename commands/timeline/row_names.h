// How flags and tables name a timeline's rows and slices.
//
//   path     the critical path          3        the summary of rank 3
//   steps    the steady steps           3.path   the critical path where it is on rank 3
//                                       3.5      lane 5 of rank 3
//
// A slice is RANK:ID, or path:ID if it is a step or on the critical path.
#pragma once

#include <string>
#include <string_view>

#include "analysis/timeline/timeline.h"

namespace purlin {

std::string NameOfRow(const TimelineRow& row);
absl::StatusOr<TimelineRow> ParseRowName(std::string_view text);
absl::StatusOr<SliceAddress> ParseSliceAddress(std::string_view text);

}  // namespace purlin
