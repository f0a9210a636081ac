// Synthetic ranks of an MI300X with hardware counters, as rocprof-compute would leave them.
#pragma once

#include <cmath>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/kernels/analyze.h"
#include "base/strings.h"
#include "shard/workload_schema.h"
#include "tests/support/shard_builder.h"

namespace purlin::counter_workloads {

using Texts = std::map<std::string, std::string>;
using Counters = std::map<std::string, double>;

// Of all compute units in a millisecond.
inline constexpr double kCuCycles = 304 * 2.1e6;

inline ShardRef ContextShard(std::string_view format, const Texts& properties, std::string path) {
  ShardWriter writer;
  pb::ShardInfo& info = writer.info();
  info.set_role(pb::ShardInfo::CONTEXT);
  info.set_format(std::string(format));
  auto& list = format == schema::kSystemInfoFormat ? *info.add_gpus()->mutable_properties()
                                                   : *info.mutable_properties();
  for (const auto& [name, value] : properties) {
    pb::Property& property = *list.Add();
    property.set_name(name);
    property.set_value(value);
  }
  return FinishShard(writer, std::move(path));
}

// `system` replaces fields of the MI300X's sysinfo.csv. Launches get IDs from 0, and start in turn.
inline RankShards CountedRank(int rank, std::vector<TestLaunch> launches, Texts system = {}) {
  // clang-format off
  system.merge(Texts{
      {"gpu_model", "MI300X"}, {"gpu_arch", "gfx942"}, {"cu_per_gpu", "304"}, {"simd_per_cu", "4"},
      {"se_per_gpu", "32"}, {"wave_size", "64"}, {"max_waves_per_cu", "32"}, {"max_sclk", "2100"},
      {"max_mclk", "1300"}, {"total_l2_chan", "128"}, {"sqc_per_gpu", "160"}, {"num_xcd", "8"},
      {"num_memory_channels", "128"}});
  // clang-format on
  for (size_t i = 0; i < launches.size(); ++i) {
    launches[i].id = static_cast<int64_t>(i);
    launches[i].start = (launches[i].id + 1) * 100'000'001;
  }
  return RankOf(
      rank, {PassShard(launches), ContextShard(schema::kSystemInfoFormat, system, "sysinfo.csv")});
}

inline TestLaunch Hits(std::string kernel, int64_t ns, double hits, double misses, int gpu = 2) {
  return {.kernel = std::move(kernel),
          .duration = ns,
          .counters = {{"TCC_HIT_sum", hits},
                       {"TCC_MISS_sum", misses},
                       {"SQ_WAVES", 10},
                       {"GRBM_GUI_ACTIVE", 800}},
          .gpu = gpu};
}

inline std::vector<TestLaunch> GemmsAndCopies() {
  return {Hits("gemm<1, 2>", 4000, 90, 10), Hits("copy", 1000, 0, 100, 3),
          Hits("gemm<1, 2>", 6000, 150, 150), Hits("copy", 1000, 25, 75, 3)};
}

// The shares of a launch's time in which each unit is busy.
struct Busy {
  double memory = 0;
  double l2 = 0;
  double vector = 0;
  double matrix = 0;
  Counters more;
};

// It has all the counters of blocks 2 and 4 that count operations or traffic.
inline TestLaunch BusyLaunch(std::string kernel, int milliseconds, Busy busy) {
  Counters& counters = busy.more;
  for (const auto& [name, rate] :
       Counters{{"GRBM_GUI_ACTIVE", 8 * 2.1e6},
                {"TCC_EA0_RDREQ_sum", busy.memory * 5324.8e6 / 64},
                {"TCC_REQ_sum", busy.l2 * 128 * 2.1e6},
                {"SQ_ACTIVE_INST_VALU", busy.vector * kCuCycles},
                {"SQ_VALU_MFMA_BUSY_CYCLES", busy.matrix * 4 * kCuCycles}}) {
    counters.emplace(name, std::round(rate * milliseconds));
  }
  static const std::vector<std::string> others =
      BuiltInMetrics({.arch = "gfx942"})->Select({"roof"})->Counters();
  for (const std::string& name : others) counters.emplace(name, 0);
  return {.kernel = std::move(kernel), .duration = milliseconds * 1'000'000, .counters = counters};
}

// The metrics of a workload with one GPU model.
inline std::shared_ptr<const CounterMetrics> MetricsOf(std::vector<RankShards> ranks,
                                                       const AnalyzeOptions& options = {}) {
  return AnalyzeSource(WorkloadOf(std::move(ranks)), options).value().metrics.at(0);
}

inline FormulaValue ValueOf(const CounterMetrics& metrics, std::string_view name,
                            std::string_view head = "Avg") {
  const auto [table, metric] = metrics.chosen.Find(name);
  return metrics.job.Of(0, metric->cells.at(table->Column(head)));
}

}  // namespace purlin::counter_workloads
