#include "tests/support/shard_builder.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "shard/shard_schema.h"

namespace purlin {
namespace {

void AddCounters(const std::vector<TestLaunch>& launches, ShardWriter& writer) {
  std::set<std::string> names;
  for (const TestLaunch& launch : launches) {
    for (const auto& [name, value] : launch.counters) names.insert(name);
  }
  if (names.empty()) return;
  std::vector<ColumnSpec> columns;
  columns.reserve(names.size());
  for (const std::string& name : names) columns.push_back({name, ColumnType::kNumber});
  TableWriter& table = writer.AddTable(schema::kCounters, columns);
  for (const TestLaunch& launch : launches) {
    std::vector<int64_t> row;
    for (const std::string& name : names) {
      const auto found = launch.counters.find(name);
      row.push_back(found == launch.counters.end() ? kNullInt
                                                   : TableWriter::NumberBits(found->second));
    }
    table.AddRow(row);
  }
}

ShardRef ShardOf(const std::vector<TestLaunch>& launches, std::string path,
                 const pb::ShardInfo& info, pb::ShardInfo::Role role) {
  ShardWriter writer;
  writer.info() = info;
  writer.info().set_role(role);
  TableWriter& table = writer.AddTable(schema::kLaunches, {{schema::kKernel, ColumnType::kText},
                                                           {schema::kDispatch},
                                                           {schema::kStart},
                                                           {schema::kEnd},
                                                           {schema::kGpu},
                                                           {schema::kGrid},
                                                           {schema::kWorkgroup}});
  int64_t position = 0;
  for (const TestLaunch& launch : launches) {
    ++position;
    table.AddRow({writer.Intern(launch.kernel), launch.id == kNullInt ? position : launch.id,
                  launch.start, launch.start + launch.duration, launch.gpu, launch.grid, 256});
  }
  AddCounters(launches, writer);
  return FinishShard(writer, std::move(path));
}

}  // namespace

ShardRef FinishShard(ShardWriter& writer, std::string path) {
  return {.path = std::move(path), .open = [bytes = writer.Finish()] { return bytes; }};
}

ShardRef TraceShard(const std::vector<TestLaunch>& launches, std::string path,
                    const pb::ShardInfo& info) {
  return ShardOf(launches, std::move(path), info, pb::ShardInfo::LAUNCHES);
}

ShardRef PassShard(const std::vector<TestLaunch>& launches, std::string path,
                   const pb::ShardInfo& info) {
  return ShardOf(launches, std::move(path), info, pb::ShardInfo::RERUN);
}

RankShards RankOf(int rank, std::vector<ShardRef> shards) {
  std::ranges::sort(shards, {}, [](const ShardRef& s) { return std::tie(s.epoch, s.path); });
  return {.rank = rank, .shards = std::move(shards)};
}

Workload WorkloadOf(std::vector<RankShards> ranks) {
  return {.jobs = {{.ranks = std::move(ranks)}}};
}

}  // namespace purlin
