#include "commands/analyze/analyze_command.h"

#include "commands/analyze/analyze_flags.h"
#include "commands/command.h"
#include "commands/common_flags.h"

namespace purlin {
namespace {

// clang-format off
void BindSelectionFlags(FlagSet& flags, AnalyzeFlags& options) {
  flags.AddUnbound("-p,--path", "SOURCE", "Sources, as an alternative to naming them first; the first is the baseline").Takes(FlagSpec::Takes::kMany).As(FlagSpec::Use::kSource);
  flags.Add("-b,--block,--metric", options.counters.blocks, "ID", "Blocks, tables or metrics, by ID, alias or name").PerSource();
  flags.Add("-k,--kernel", options.kernels, "KERNEL", "Kernels, by number in table 0.1, part of a whole or shown name, glob or regular expression").PerSource();
  flags.Add("--kernel-name", options.kernel_names, "NAME", "Kernels, by their whole names and nothing else").PerSource();
  flags.Add("-d,--dispatch", options.dispatches, "ID", "Dispatches of table 0.2: IDs, ranges (3-7), \"> N\" or regular expressions").PerSource();
  flags.Add("--gpu-id", options.gpus, "ID", "GPUs, by GPU_ID in table 0.2").PerSource();
  flags.Add("--torch-operator", options.torch.globs, "GLOB", "The kernels of the PyTorch operators whose path matches").Implied("all").Given(options.torch.filter);
  flags.Add("--triton-operator", options.triton.globs, "GLOB", "The kernels of the Triton operators whose path matches").Implied("all").Given(options.triton.filter);
}

void BindMetricFlags(FlagSet& flags, AnalyzeFlags& options) {
  CounterOptions& counters = options.counters;
  flags.AddChoice("-n,--normal-unit", counters.normalisation, "UNIT", "What counts are divided by (default per_kernel)", {kNormalisationNames.begin(), kNormalisationNames.end()});
  flags.Add("--specs-correction", options.specs_corrections, "NAME:VALUE,...", "Figures that replace those of sysinfo.csv").Repeated().PerSource();
  flags.Add("--config-dir", counters.panels, "DIR", "A folder of YAML panels, which add or replace blocks").Takes(FlagSpec::Takes::kOne).As(FlagSpec::Use::kFolderOfFiles).Given(counters.has_panels);
  flags.Add("--explain", counters.explain, "METRIC", "A metric's meaning, formula, counter values and passes");
  flags.Add("-g,--debug", counters.explain_all, "Explain every metric that is shown");
  flags.Add("--definitions", options.definitions, "Add each metric's meaning and formula: the table definitions");
  flags.Add("--histogram", options.histogram, "Add a histogram of the chosen launches' durations");
  flags.Add("--spread", options.spread, "Show each metric's range over the ranks");
  flags.Add("--per-kernel", counters.per_kernel, "Evaluate each kernel apart as well, for JSON; csv and db always do");
  flags.Add("--membw-analysis", options.show_experimental_block, "Show block 30, the bandwidth analysis of gfx950");
  flags.AddChoice("--sort", counters.roofline.points, "WHAT", "The roofline's points (default kernels)", {"kernels", "dispatches"});
  flags.Add("-m,--mem-level", counters.roofline.levels, "LEVEL", "The roofline's memory levels (default all)").Choices({"HBM", "L2", "vL1D", "L0", "LDS", "ALL"});
  flags.Add("-R,--roofline-data-type", counters.roofline.data_types, "TYPE", "The roofline's ceilings (default FP32 and the busiest precision)").Choices({"FP4", "FP6", "FP8", "FP16", "BF16", "FP32", "FP64", "I8", "I32", "I64"});
  flags.AddChoice("--pc-sampling-sorting-type", options.sample_order, "ORDER", "The order of table 21.1 (default count)", {"count", "offset"});
  flags.Add("--pc-sampling-rows", options.sample_rows, "N", "Rows shown of table 21.1 (default 10; 0 for all)");
}

void BindListFlags(FlagSet& flags, AnalyzeFlags& options) {
  flags.Add("--list-stats,--list-kernels", options.only_dispatches, "List all kernels and dispatches");
  flags.Add("--list-available-metrics", options.list_available_metrics, "List the source's metrics, and which were measured");
  flags.Add("--list-metrics", options.list_metrics_of, "ARCH", "List the metrics of an architecture or GPU model");
  flags.Add("--list-blocks", options.list_blocks_of, "ARCH", "List the blocks and their aliases");
  flags.Add("--list-torch-operators", options.torch.only_list, "List the PyTorch operators as a tree");
  flags.Add("--list-triton-operators", options.triton.only_list, "List the Triton operators as a tree");
  flags.Add("--list-operators", options.list_operators, "List both kinds of operators, as far as the source has them");
  flags.Add("-s,--specs", options.only_system, "Show what the source says about its system");
}

void BindDisplayFlags(FlagSet& flags, AnalyzeFlags& options) {
  AnalyzeFlags::Finishing& finishing = options.finishing;
  flags.AddChoice("-t,--time-unit", options.time_unit, "UNIT", "The unit of times (default ns)", {"ns", "us", "ms", "s"});
  flags.Add("--max-stat-num", options.kernel_rows, "N", "Rows shown of each table in block 0 (default 10)").Given(options.kernel_rows_given);
  flags.Add("--cols", finishing.columns, "N", "The columns of metric tables to show, where 0 is Metric");
  flags.Add("--include-cols", finishing.included_columns, "NAME", "Hidden columns to show, such as Description");
  flags.Add("--view", options.view, "VIEW", "Tables in place of drawings").Choices({"table"});
  flags.Add("--kernel-verbose", finishing.name_level, "N", "Shorten kernel names: from 1 (shortest) to 5 (whole, the default)").Range(1, AnalyzeFlags::kWholeNames);
  flags.AddUnbound("-v,--version", "", "Print the version").As(FlagSpec::Use::kVersion);
  flags.Add("--experimental", finishing.experimental, "Accepted, and not needed");
  flags.Add("-V,--verbose", finishing.verbose, "Accepted, with no effect");
  flags.Add("--dependency", finishing.dependency, "Accepted, with no effect");
  flags.Add("--side-by-side", options.side_by_side, "");  // without help, it is not listed
}

void BindGuiFlags(FlagSet& flags, GuiOptions& options) {
  flags.Add("--gui", options.port, "PORT", "Show the sources on a web page instead (default port 8050)").Takes(FlagSpec::Takes::kOptional).Range(0, 65535).Given(options.serve);
  flags.Add("--random-port", options.random_port, "With --gui, take any free port");
}
// clang-format on

}  // namespace

const FlagTable<AnalyzeFlags> kAnalyzeFlags = {[](FlagSet& flags, AnalyzeFlags& options) {
  for (const auto bind : {BindSelectionFlags, BindMetricFlags, BindListFlags, BindDisplayFlags})
    bind(flags, options);
}};
const FlagTable<GuiOptions> kGuiFlags = {BindGuiFlags, FlagSpec::Use::kClient};

Command AnalyzeCommand() {
  CommandSpec spec =
      CommandSpec{
          .name = "analyze",
          .summary = "Kernel statistics and counter metrics; several sources side by side",
          .flags = kAnalyzeFlags.specs(),
          .examples = {"purlin analyze ./output",
                       "purlin analyze -p workloads/gemm/MI300X -k 0 -b sol memchart",
                       "purlin analyze -p naive -k 0 -p rocblas -k Cijk",
                       "purlin analyze job:nightly-412 --explain l2_hit_rate"},
      }
          .With(kGuiFlags.specs())
          .With(AnalysisFlags());
  return {.spec = std::move(spec),
          .analyze = AnalyzeWorkload,
          .answer = AnalyzeSources,
          .prepare = PrepareAnalyze,
          .write_files = WriteAnalyzeFiles,
          .prepare_for_page = [](Flags& flags) {
            return kAnalyzeFlags.Edit(flags, [](AnalyzeFlags& options) {
              options.histogram = options.definitions = true;
            });
          }};
}

}  // namespace purlin
