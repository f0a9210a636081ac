#include "commands/report/cells.h"

#include <string>

namespace purlin {

void KeepStatistics(RowWriter& rows, std::string_view name, const Statistics& statistics) {
  rows.Keep({name, "_mean"}, statistics.mean)
      .Keep({name, "_median"}, statistics.median)
      .Keep({name, "_std"}, statistics.deviation)
      .Keep({name, "_min"}, statistics.min)
      .Keep({name, "_max"}, statistics.max);
}

void KeepShares(RowWriter& rows, double part, double whole, double& so_far) {
  so_far += part;
  rows.Keep("Percentage (%)", 100 * part / whole)
      .Keep("Cumulative Percentage (%)", 100 * so_far / whole);
}

void ShowSpread(RowWriter& rows, const RankSpread& spread, int64_t ranks) {
  if (ranks < 2) return;
  rows.ShowTime("Rank_Min(ns)", spread.ranks < ranks ? 0 : spread.min)
      .ShowTime("Rank_Max(ns)", spread.max)
      .Show("Max_Rank", spread.max > 0 ? spread.max_rank : kNullInt, Style::kIdentifier);
}

void KeepArguments(RowWriter& rows, const OperatorSignature& signature) {
  const auto tuple = [](const std::string& json) {
    return json.empty() ? Cell() : Cell(PythonTupleOfJson(json));
  };
  rows.Keep("Input Dims", tuple(signature.dims))
      .Keep("Input type", tuple(signature.types))
      .Keep("Input Strides", tuple(signature.strides))
      .Keep("Concrete Inputs", tuple(signature.values));
}

}  // namespace purlin
