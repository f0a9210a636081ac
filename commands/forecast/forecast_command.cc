#include "analysis/forecast/forecast.h"
#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/simulate/simulate_steps.h"

namespace purlin {

Command ForecastCommand() {
  using enum FlagSpec::Takes;
  using enum FlagSpec::Use;
  CommandSpec spec =
      CommandSpec{
          .name = "forecast",
          .summary = "The GPU time that a job or bundle would take on another GPU",
          .min_sources = 1,
          .max_sources = 1,
          .flags =
              {
                  {"--to", "The other GPU: a model, or a GPU file", kOne, "GPU"},
                  {"--to-file", "The other GPU's file, whatever its name", kOne, "FILE", kFile},
                  {"--gpu_arch_json_path", "A GPU file for the GPU that the job ran on", kOne,
                   "FILE", kFile},
                  {"--include_unlinked_kernels",
                   "Also count kernels launched before the recording"},
              },
          .examples = {"purlin forecast trace.json.gz --to MI355X",
                       "purlin forecast bundle:acceptance --to next-gpu.json"},
      }
          .With(AnalysisFlags());
  return {.spec = std::move(spec), .analyze = ForecastAnalysis, .prepare = PrepareForecast};
}

}  // namespace purlin
