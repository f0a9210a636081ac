#include "analysis/metrics/counter_sources.h"

#include <algorithm>
#include <cmath>

namespace purlin {
namespace {

// Ranks have their own folders and process IDs, but a pass is the same in all of them.
std::string PassOf(const Rank& rank, std::string_view path, bool many_ranks) {
  if (!many_ranks) return std::string(path);
  std::vector<std::string> parts;
  for (const std::string_view part : Split(path, '/')) {
    const size_t digits = part.find_first_not_of("0123456789");
    if (digits == std::string_view::npos || part == rank.host) continue;
    parts.push_back(digits > 0 && part[digits] == '_' ? StrCat("*", part.substr(digits))
                                                      : std::string(part));
  }
  if (parts.size() > 1 && parts.front().starts_with("rank")) parts.erase(parts.begin());
  return Join(parts, "/");
}

absl::Status AddPasses(const Rank& rank, std::vector<int32_t> shapes, const std::string& counter,
                       bool many_ranks, CounterPasses& passes) {
  std::optional<uint32_t> id = rank.counters.Find(counter);
  if (!id) id = rank.counters.Find(OtherSpelling(counter));
  if (!id) return absl::OkStatus();
  for (const CounterColumn& column : rank.counter_columns[*id]) {
    const CounterPass& pass = rank.passes[column.pass];
    const OpenShard& shard = rank.shards[pass.shard];
    ASSIGN_OR_RETURN(const std::vector<double> values,
                     pass.table->ReadNumbers(pass.table->column_name(column.column)));
    CounterTotals* totals = nullptr;
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (shapes[i] == kLeftOut || pass.rows[i] == kNoRow) continue;
      const double value = values[pass.rows[i]];
      if (std::isnan(value)) continue;
      shapes[i] = kLeftOut;  // later passes are not used for this launch
      if (totals == nullptr) totals = &passes[{shard.epoch, PassOf(rank, shard.path, many_ranks)}];
      *totals = {totals->launches + 1, totals->sum + value, std::fmin(totals->low, value),
                 std::fmax(totals->high, value)};
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CounterSources> FindCounterSources(GroupLaunches& launches,
                                                  const std::vector<std::string>& counters) {
  CounterSources sources;
  const bool many_ranks = launches.group().ranks.size() > 1;
  RETURN_IF_ERROR(
      launches.ForEachRank([&](size_t, const Rank& rank, const std::vector<int32_t>& shapes) {
        for (const std::string& counter : counters)
          RETURN_IF_ERROR(AddPasses(rank, shapes, counter, many_ranks, sources[counter]));
        return absl::OkStatus();
      }));
  return sources;
}

}  // namespace purlin
