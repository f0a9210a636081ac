// Groups of cells that several tables of `report` have. The hidden ones have TraceLens' names.
#pragma once

#include <cstdint>
#include <string_view>

#include "analysis/operators/operator_profile.h"
#include "report/row_writer.h"

namespace purlin {

// What TraceLens' columns call MB.
inline constexpr double kMebibyte = 1 << 20;

// Of most tables, in the terminal. --table shows all.
inline constexpr int64_t kShownReportRows = 10;

// NAME_mean, _median, _std, _min and _max.
void KeepStatistics(RowWriter& rows, std::string_view name, const Statistics& statistics);

// The share of `whole` that this row has, and that all rows have so far.
void KeepShares(RowWriter& rows, double part, double whole, double& so_far);

// The least and the most that one of `ranks` has, and which has the most. Nothing for one rank.
void ShowSpread(RowWriter& rows, const RankSpread& spread, int64_t ranks);

// An operator's recorded arguments, as Python tuples.
void KeepArguments(RowWriter& rows, const OperatorSignature& signature);

}  // namespace purlin
