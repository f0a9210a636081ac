#include "analysis/kernels/analyze.h"
#include "commands/analyze/analyze_files.h"
#include "commands/analyze/analyze_sources.h"
#include "commands/command.h"
#include "commands/common_flags.h"

namespace purlin {
namespace {

using enum FlagSpec::Takes;
using enum FlagSpec::Use;

// clang-format off
std::vector<FlagSpec> SelectionFlags() {
  return {
      {"-p,--path", "Sources, as an alternative to naming them first; the first is the baseline", kMany, "SOURCE", kSource},
      {"-b,--block,--metric", "Blocks, tables or metrics, by ID, alias or name", kMany, "ID", kPerSource},
      {"-k,--kernel", "Kernels, by number in table 0.1, part of a name, glob or regular expression", kMany, "KERNEL", kPerSource},
      {"-d,--dispatch", "Dispatches of table 0.2: IDs, ranges (3-7), \"> N\" or regular expressions", kMany, "ID", kPerSource},
      {"--gpu-id", "GPUs, by GPU_ID in table 0.2", kMany, "ID", kPerSource},
      {"--torch-operator", "The kernels of the PyTorch operators whose path matches", kMany, "GLOB", kQuery, {}, "all"},
      {"--triton-operator", "The kernels of the Triton operators whose path matches", kMany, "GLOB", kQuery, {}, "all"},
  };
}

std::vector<FlagSpec> MetricFlags() {
  return {
      {"-n,--normal-unit", "What counts are divided by (default per_kernel)", kOne, "UNIT", kQuery, {"per_kernel", "per_wave", "per_cycle", "per_second"}},
      {"--specs-correction", "Figures that replace those of sysinfo.csv", kRepeated, "NAME:VALUE,...", kPerSource},
      {"--config-dir", "A folder of YAML panels, which add or replace blocks", kOne, "DIR", kFolderOfFiles},
      {"--explain", "A metric's meaning, formula, counter values and passes", kMany, "METRIC"},
      {"-g,--debug", "Explain every metric that is shown"},
      {"--definitions", "Add each metric's meaning and formula: the table definitions"},
      {"--histogram", "Add a histogram of the chosen launches' durations"},
      {"--spread", "Show each metric's range over the ranks"},
      {"--per-kernel", "Evaluate each kernel apart as well, for JSON; csv and db always do"},
      {"--membw-analysis", "Show block 30, the bandwidth analysis of gfx950"},
      {"--sort", "The roofline's points (default kernels)", kOne, "WHAT", kQuery, {"kernels", "dispatches"}},
      {"-m,--mem-level", "The roofline's memory levels (default all)", kMany, "LEVEL", kQuery, {"HBM", "L2", "vL1D", "L0", "LDS", "ALL"}},
      {"-R,--roofline-data-type", "The roofline's ceilings (default FP32 and the busiest precision)", kMany, "TYPE", kQuery, {"FP4", "FP6", "FP8", "FP16", "BF16", "FP32", "FP64", "I8", "I32", "I64"}},
      {"--pc-sampling-sorting-type", "The order of table 21.1 (default count)", kOne, "ORDER", kQuery, {"count", "offset"}},
      {"--pc-sampling-rows", "Rows shown of table 21.1 (default 10; 0 for all)", kOne, "N"},
  };
}

std::vector<FlagSpec> ListFlags() {
  return {
      {"--list-stats,--list-kernels", "List all kernels and dispatches"},
      {"--list-available-metrics", "List the source's metrics, and which were measured"},
      {"--list-metrics", "List the metrics of an architecture or GPU model", kOne, "ARCH"},
      {"--list-blocks", "List the blocks and their aliases", kOne, "ARCH"},
      {"--list-torch-operators", "List the PyTorch operators as a tree"},
      {"--list-triton-operators", "List the Triton operators as a tree"},
      {"-s,--specs", "Show what the source says about its system"},
  };
}

std::vector<FlagSpec> DisplayFlags() {
  return {
      {"-t,--time-unit", "The unit of times (default ns)", kOne, "UNIT", kQuery, {"ns", "us", "ms", "s"}},
      {"--max-stat-num", "Rows shown of each table in block 0 (default 10)", kOne, "N"},
      {"--cols", "The columns of metric tables to show, where 0 is Metric", kMany, "N"},
      {"--include-cols", "Hidden columns to show, such as Description", kMany, "NAME"},
      {"--view", "Tables in place of drawings", kOne, "VIEW", kQuery, {"table"}},
      {"--kernel-verbose", "Shorten kernel names: from 1 (shortest) to 5 (whole, the default)", kOne, "N"},
      {"-v,--version", "Print the version", kNothing, "", kVersion},
      {"--experimental", "Accepted, and not needed"},
      {"-V,--verbose", "Accepted, with no effect"},
      {"--dependency", "Accepted, with no effect"},
      {"--gui", "Show the sources on a web page instead (default port 8050)", kOptional, "PORT", kClient},
      {"--random-port", "With --gui, take any free port", kNothing, "", kClient},
  };
}
// clang-format on

}  // namespace

Command AnalyzeCommand() {
  CommandSpec spec =
      CommandSpec{
          .name = "analyze",
          .summary = "Kernel statistics and counter metrics; several sources side by side",
          .flags = SelectionFlags(),
          .examples = {"purlin analyze ./output",
                       "purlin analyze -p workloads/gemm/MI300X -k 0 -b sol memchart",
                       "purlin analyze -p naive -k 0 -p rocblas -k Cijk",
                       "purlin analyze job:nightly-412 --explain l2_hit_rate"},
      }
          .With(MetricFlags())
          .With(ListFlags())
          .With(DisplayFlags())
          .With(AnalysisFlags());
  return {.spec = std::move(spec),
          .analyze = Analyze,
          .answer = AnalyzeSources,
          .prepare = PrepareAnalyze,
          .write_files = WriteAnalyzeFiles,
          .prepare_for_page = [](Flags& flags) {
            flags.Add("histogram").Add("definitions");
            return absl::OkStatus();
          }};
}

}  // namespace purlin
