// Synthetic ranks that have the counters of a roofline, and answers that can be worked out by hand.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/roofline/roofline.h"
#include "shard/shard_schema.h"
#include "tests/support/shard_builder.h"

namespace purlin::counted_jobs {

using Counters = std::map<std::string, double>;

// Of the MI300X, in Gop/s and GB/s.
inline constexpr double kFmaF64Peak = 52080.34766;
inline constexpr double kL2Bandwidth = 26655;

// 128 million operations and no traffic.
inline Counters Fma(double times = 1) {
  return {{"SQ_INSTS_VALU_FMA_F64", times * 1e6}, {"SQ_INSTS_VALU", times * 1e6}};
}
// 128,000 operations on 128 MB from L2.
inline Counters Stream() {
  return {{"SQ_INSTS_VALU_FMA_F64", 1000}, {"SQ_INSTS_VALU", 1000}, {"TCC_REQ_sum", 1e6}};
}
inline Counters With(const Counters& counters, Counters changes) {
  changes.insert(counters.begin(), counters.end());
  return changes;
}

struct CountedLaunch {
  std::string kernel;
  int64_t duration_ns = 0;
  Counters counters;  // the others are 0
  int64_t grid = 1 << 20;
  int64_t scratch = 0;
  int64_t vgprs = 32;
};

// A trace if there are no `counters`, and otherwise a pass.
inline ShardRef CountedShard(const std::vector<CountedLaunch>& launches,
                             const std::vector<std::string>& counters, const std::string& path,
                             int compute_units) {
  ShardWriter writer;
  writer.info().set_role(counters.empty() ? pb::ShardInfo::LAUNCHES : pb::ShardInfo::RERUN);
  pb::Gpu& gpu = *writer.info().add_gpus();
  gpu.set_id(2);
  gpu.set_gfx("gfx942");
  gpu.set_product("AMD Instinct MI300X");
  gpu.set_compute_units(compute_units);
  std::vector<ColumnSpec> columns = {{schema::kKernel, ColumnType::kText}};
  for (const auto name : {schema::kDispatch, schema::kStart, schema::kEnd, schema::kGpu,
                          schema::kGrid, schema::kWorkgroup, schema::kScratch, schema::kVgprs}) {
    columns.push_back({name});
  }
  TableWriter& table = writer.AddTable(schema::kLaunches, columns);
  int64_t id = 0;
  for (const CountedLaunch& launch : launches) {
    const int64_t start = ++id * 1'000'000'000;
    table.AddRow({writer.Intern(launch.kernel), id, start, start + launch.duration_ns, 2,
                  launch.grid, 256, launch.scratch, launch.vgprs});
  }
  if (counters.empty()) return FinishShard(writer, path);
  columns.clear();
  for (const std::string& name : counters) columns.push_back({name, ColumnType::kNumber});
  TableWriter& values = writer.AddTable(schema::kCounters, columns);
  for (const CountedLaunch& launch : launches) {
    Counters counted = launch.counters;
    std::vector<int64_t> row;
    row.reserve(counters.size());
    for (const std::string& name : counters) row.push_back(TableWriter::NumberBits(counted[name]));
    values.AddRow(row);
  }
  return FinishShard(writer, path);
}

// A rank on an MI300X, with these of the roofline's four passes.
inline RankShards CountedRank(int rank, const std::vector<CountedLaunch>& launches,
                              const std::vector<int>& passes = {0, 1, 2, 3},
                              int compute_units = 304) {
  std::vector<ShardRef> shards = {CountedShard(launches, {}, "trace.csv", compute_units)};
  for (const int pass : passes) {
    shards.push_back(CountedShard(launches, RooflinePasses("gfx942")[pass],
                                  "pmc_" + std::to_string(pass + 1) + "/pass.csv", compute_units));
  }
  return RankOf(rank, std::move(shards));
}

struct Analyzed : RooflineResult {
  std::vector<std::string> warnings;
};

inline Analyzed Analyze(const Workload& workload, const RooflineOptions& options = {}) {
  Diagnostics diagnostics;
  return {AnalyzeRoofline(workload, options, diagnostics).value(), diagnostics.Warnings()};
}

inline Analyzed AnalyzeLaunches(const std::vector<CountedLaunch>& launches,
                                const RooflineOptions& options = {}) {
  return Analyze(WorkloadOf({CountedRank(0, launches)}), options);
}

}  // namespace purlin::counted_jobs
