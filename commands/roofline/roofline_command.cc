#include "analysis/roofline/roofline.h"
#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/roofline/roofline_files.h"

namespace purlin {

Command RooflineCommand() {
  using enum FlagSpec::Takes;
  using enum FlagSpec::Use;
  CommandSpec spec =
      CommandSpec{
          .name = "roofline",
          .summary = "How close each kernel comes to the GPU's measured limits, and what to try",
          .min_sources = 1,
          .max_sources = 1,
          .flags =
              {
                  {"-c,--counter", "A file of counters, such as a merged counters.csv", kOne,
                   "FILE", kPartOfSource},
                  {"-r,--results", "The kernel trace that goes with it", kOne, "FILE",
                   kPartOfSource},
                  {"--sig-runtime", "Explain kernels with at least this share of time (default 10)",
                   kOne, "PERCENT"},
                  {"-d,--dump", "Write STEM_EXTRACTED.csv and STEM_EXTRACTED_AGG.csv"},
                  {"-p,--plot", "Write STEM.html, the interactive roofline", kNothing, "", kClient},
                  {"--per-dispatch",
                   "Add a short row for each dispatch: the table dispatch_points"},
                  {"--counters-csv", "Write all passes as one file with a column per counter", kOne,
                   "FILE", kClient},
                  {"--merged-counters", "Add that same merged table to the report"},
              },
          .examples =
              {"purlin roofline ./output",
               "purlin roofline -c counters.csv -r trace_kernel_trace.csv --arch MI300X --dump",
               "purlin roofline -D ./applications --arch MI355X"},
      }
          .With(AnalysisFlags());
  return {.spec = std::move(spec),
          .analyze = AnalyzeRoofline,
          .prepare = PrepareRoofline,
          .write_files = WriteRooflineFiles,
          .prepare_for_page = [](Flags& flags) {
            flags.Add("per-dispatch");
            return absl::OkStatus();
          }};
}

}  // namespace purlin
