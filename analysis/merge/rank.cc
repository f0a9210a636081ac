#include "analysis/merge/rank.h"

#include "shard/shard_schema.h"

namespace purlin {

absl::StatusOr<std::vector<int64_t>> Rank::ReadLaunchColumn(std::string_view name) const {
  std::vector<std::vector<int64_t>> columns(shards.size());
  std::vector<int64_t> values;
  values.reserve(launches.size());
  for (const Launch& launch : launches) {
    std::vector<int64_t>& column = columns[launch.shard];
    if (column.empty()) {
      ASSIGN_OR_RETURN(
          column, shards[launch.shard].shard->FindTable(schema::kLaunches)->ReadIntegers(name));
    }
    values.push_back(column[launch.row]);
  }
  return values;
}

}  // namespace purlin
