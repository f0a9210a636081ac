#include "analysis/merge/rank.h"

#include <algorithm>
#include <numeric>

#include "shard/shard_schema.h"

namespace purlin {

std::vector<int64_t> GpusOf(std::span<const LaunchSite> sites) {
  std::vector<int64_t> gpus(sites.size());
  std::ranges::transform(sites, gpus.begin(), &LaunchSite::gpu);
  std::ranges::sort(gpus);
  gpus.erase(std::unique(gpus.begin(), gpus.end()), gpus.end());
  return gpus;
}

std::vector<uint32_t> Rank::LaunchesByStart() const {
  std::vector<uint32_t> order(launches.size());
  std::iota(order.begin(), order.end(), 0);
  const auto start_of = [&](uint32_t i) { return launches[i].start; };
  if (!std::ranges::is_sorted(order, {}, start_of)) std::ranges::stable_sort(order, {}, start_of);
  return order;
}

absl::StatusOr<std::vector<int64_t>> Rank::ReadLaunchColumn(std::string_view name) const {
  std::vector<std::vector<int64_t>> columns(shards.size());
  std::vector<int64_t> values;
  values.reserve(launches.size());
  for (const Launch& launch : launches) {
    const uint32_t shard = SiteOf(launch).shard;
    std::vector<int64_t>& column = columns[shard];
    if (column.empty()) {
      ASSIGN_OR_RETURN(column,
                       shards[shard].shard->FindTable(schema::kLaunches)->ReadIntegers(name));
    }
    values.push_back(column[launch.row]);
  }
  return values;
}

}  // namespace purlin
