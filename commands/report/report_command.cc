#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/report/report.h"
#include "commands/report/trace_report_files.h"

namespace purlin {

Command ReportCommand() {
  using enum FlagSpec::Takes;
  using enum FlagSpec::Use;
  CommandSpec spec =
      CommandSpec{
          .name = "report",
          .summary =
              "Where a trace's GPU time goes: operators, shapes, ranges, steps and collectives",
          .min_sources = 1,
          .flags =
              {
                  {"--table", "Keep only these tables, and show all their rows", kMany, "ID"},
                  {"--step-range", "Ranges with this name are steps; * and ? match any text",
                   kRepeated, "NAME"},
                  {"--include_unlinked_kernels",
                   "Also count kernels launched before the recording"},
                  {"--perfetto", "Also write a trace for Perfetto's viewer", kOne, "FILE", kClient},
                  {"--perfetto-ranks", "The ranks in that trace, such as 0,4-7 (default all)",
                   kMany, "RANKS"},
                  {"--perfetto-trace", "Over HTTP: attach that trace to the report"},
                  {"--output_csvs_dir", "Also write a CSV file for each table", kOne, "DIR",
                   kClient},
                  {"--output_xlsx_path", "Also write an Excel workbook", kOne, "FILE", kClient},
                  {"--profile_json_path,--profile_path", "The trace, in place of a source", kOne,
                   "PATH", kPartOfSource},
                  {"--capture_folder",
                   "vLLM's or SGLang's graph captures, if not within the source", kOne, "DIR",
                   kPartOfSource},
                  {"--trace_dir", "A folder with a trace for each rank", kOne, "DIR",
                   kPartOfSource},
                  {"--trace_pattern", "The ranks' traces, with one * for the rank", kOne, "PATTERN",
                   kPartOfSource},
                  {"--trace_glob", "The ranks' traces, by *, ? and **", kOne, "PATTERN",
                   kPartOfSource},
                  {"--rank_regex", "Take ranks from paths, by the group (?P<rank>...)", kOne,
                   "REGEX"},
                  {"--world_size", "How many ranks the job had", kOne, "N"},
                  {"--gpu_arch_platform", "The GPU whose peaks to use", kOne, "MODEL"},
                  {"--gpu_arch_json_path", "A GPU file whose peaks to use", kOne, "FILE", kFile},
                  {"--enable-origami,--enable_origami",
                   "Give purlin's simulated times under TraceLens' column names too"},
                  {"--no-simulation", "Leave out the simulated times"},
                  {"--enable_kernel_summary", "Show kernels by operator; files always have them"},
                  {"--short_kernel_study", "Add a table of the short kernels"},
                  {"--short_kernel_threshold_us", "What counts as short (default 10)", kOne, "US"},
                  {"--disable_coll_analysis", "Leave out the collectives"},
                  {"--detailed_analysis", "Add a row for each rank's part in each collective"},
                  {"--topk_ops", "Keep this many rows of ops_unique_args", kOne, "N"},
                  {"--topk_roofline_ops", "Keep this many rows of GEMM and of each table like it",
                   kOne, "N"},
                  {"--topk_short_kernels", "Keep this many rows of the short kernels", kOne, "N"},
              },
          .examples =
              {"purlin report trace.json.gz",
               "purlin report traces/*.json.gz --rank 3 --table GEMM operator_tree",
               "purlin report app_results.db --step-range timestep",
               "purlin report job:nightly-412 --perfetto view.pftrace --perfetto-ranks 0-3"},
          .warns_of_unknown_flags = true,
      }
          .With(AnalysisFlags());
  return {.spec = std::move(spec),
          .analyze = ReportAnalysis,
          .prepare = PrepareTraceReport,
          .write_files = WriteTraceReportFiles};
}

}  // namespace purlin
