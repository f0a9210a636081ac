// The names and values of hardware counters as CSV files spell them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/csv.h"

namespace purlin {

// Whether the name starts with that of a hardware block, such as SQ_ or TCC_, in any case.
bool NamesHardwareBlock(std::string_view name);

// The name that formulas use for a counter of the file `file_name`; empty if it is of no use.
std::string CounterName(std::string_view name, std::string_view file_name);

// NaN if the field is empty, and nothing if it is not a number.
std::optional<double> ParseCounterValue(std::string_view field, const CsvHeader& header);

}  // namespace purlin
