// The counter metrics of one GPU architecture, in the blocks, tables and rows of rocprof-compute
// 3.8. The definitions are in gpu/data/metrics.
//
//   absl::StatusOr<MetricCatalogue> all = BuiltInMetrics({.arch = "gfx942", .l2_channels = 128});
//   absl::StatusOr<MetricCatalogue> chosen = all->Select({"sol", "17.2.1"});
//   chosen->Counters();  // What a profiler must collect for them.

#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/metrics/formula.h"

namespace purlin {

// What counts are divided by.
enum class Normalisation : uint8_t { kPerKernel, kPerWave, kPerCycle, kPerSecond };

// As rocprof-compute spells them, in the same order.
inline constexpr auto kNormalisationNames =
    std::to_array<std::string_view>({"per_kernel", "per_wave", "per_cycle", "per_second"});

// The columns of sysinfo.csv that formulas may read as variables.
// clang-format off
inline constexpr auto kGpuFigureNames = std::to_array<std::string_view>({
    "cu_per_gpu", "se_per_gpu", "sa_per_se", "simd_per_cu", "sqc_per_gpu", "wave_size",
    "max_waves_per_cu", "workgroup_max_size", "max_sclk", "max_mclk", "cur_sclk", "cur_mclk",
    "gpu_l1", "gpu_l2", "l2_banks", "total_l2_chan", "lds_banks_per_cu", "pipes_per_gpu",
    "num_xcd", "num_gl1c", "num_memory_channels", "hbm_bw"});
// clang-format on

// Each channel is a row of several tables, so a wrong count must not make millions of them. The
// value is a judgement, at several times the channels of any GPU that has definitions.
inline constexpr int kMaxL2Channels = 1024;

// The heads of two columns that the analysis reads.
inline constexpr std::string_view kPercentOfPeak = "Percent of Peak";
inline constexpr std::string_view kEmpiricalPeak = "Peak (Empirical)";

struct MetricOptions {
  std::string arch;     // "gfx90a", "gfx1151" and so on.
  int l2_channels = 0;  // total_l2_chan: the number of rows in a per-channel table.
  Normalisation normalisation = Normalisation::kPerKernel;
};

struct MetricCell {
  // The formula as it was written, or for a cell without one the text to show (a unit, say).
  std::string text;
  // Named terms and the normalisation are written out. "Percent of Peak" is a formula like any
  // other, and a cell that never has a value holds the formula None.
  std::optional<Formula> formula;
};

// One row of a table.
struct Metric {
  std::string id;     // "2.1.20". It differs between architectures.
  std::string title;  // "L2 Cache Hit Rate". For a per-channel row, the channel's number.
  // "sol.l2_hit_rate": unique in a catalogue, and the same on every architecture, with one unit.
  std::string name;
  // "l2_hit_rate": shared by the rows that repeat one figure in several tables.
  std::string quantity;
  std::string unit;  // "Requests per wave".
  std::string meaning;
  int channel = -1;               // For a per-channel row.
  std::vector<MetricCell> cells;  // One for each of the table's heads, and never none.

  // The hardware counters that its cells read, sorted.
  std::vector<std::string> Counters() const;
};

struct MetricTable {
  enum class Chart : uint8_t { kNone, kMemoryChart, kRoofline };

  std::string id;  // "2.1"
  std::string title;
  // Marks where the analysis puts a table of its own, such as 0.1. It has no heads and no rows.
  bool is_placeholder = false;
  Chart chart = Chart::kNone;
  std::string title_head = "Metric";  // What heads the rows' titles: "Metric" or "Channel".
  std::vector<std::string> heads;     // The columns after it: "Avg", "Min", "Max", "Unit".
  std::vector<Metric> metrics;

  // The index of a head, or -1.
  int Column(std::string_view head) const;
  // The column that stands for each row: Avg, Value, Mean, Median or the first with a formula.
  size_t MainColumn() const;
  bool IsPerChannel() const { return !metrics.empty() && metrics.front().channel >= 0; }
};

struct MetricBlock {
  int id = 0;
  std::string alias;  // "sol"; may be empty in a user's panel.
  std::string title;
  bool experimental = false;  // Block 30, which a terminal shows only on request.
  std::vector<MetricTable> tables;
  bool added_by_user = false;  // No built-in block has its ID.
};

struct MetricCatalogue {
  std::vector<MetricBlock> blocks;  // By ID.

  // Keeps what the selectors name: block, table and metric IDs, block aliases, stable names and
  // quantities. No selector keeps everything; one that names nothing is an error. Blocks 0 and 1
  // get no special treatment.
  absl::StatusOr<MetricCatalogue> Select(const std::vector<std::string>& selectors) const;

  // The hardware counters that all its metrics read, sorted.
  std::vector<std::string> Counters() const;

  // The first row with this ID, stable name, quantity or (ignoring case) title. Both pointers are
  // null if there is none, and last until `blocks` changes.
  struct Found {
    const MetricTable* table = nullptr;
    const Metric* metric = nullptr;
  };
  Found Find(std::string_view key) const;

  // Calls `visit(block, table, metric)` for each row, in order.
  template <typename Visit>
  void ForEachMetric(Visit visit) const {
    for (const MetricBlock& block : blocks) {
      for (const MetricTable& table : block.tables) {
        for (const Metric& metric : table.metrics) visit(block, table, metric);
      }
    }
  }
};

// The architectures that have definitions. gfx1150 to gfx1153 share "gfx115x".
std::vector<std::string> MetricArchitectures();

// NotFound for an architecture without definitions.
absl::StatusOr<MetricCatalogue> BuiltInMetrics(const MetricOptions& options);

}  // namespace purlin
