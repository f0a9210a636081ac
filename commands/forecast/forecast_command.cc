// The command `forecast`: the GPU busy time of a job or bundle on another GPU.

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "analysis/forecast/forecast.h"
#include "analysis/simulate/chosen_device.h"
#include "base/strings.h"
#include "commands/diagnostics.h"
#include "commands/forecast/forecast_tables.h"
#include "commands/gpu_choice.h"
#include "commands/invocation.h"

namespace purlin {
namespace {

struct ForecastFlags {
  GpuChoice to;
  GpuChoice from;
  ForecastOptions analysis;
};

constexpr FlagTable<ForecastFlags> kForecastFlags = {[](FlagSet& flags, ForecastFlags& options) {
  flags.Add("--to", options.to.model, "GPU", "The other GPU: a model, or a GPU file");
  flags.Add("--to-file", options.to.file, "FILE", "The other GPU's file, whatever its name");
  flags.Add("--gpu_arch_json_path", options.from.file, "FILE",
            "A GPU file for the GPU that the job ran on");
  flags.Add("--include_unlinked_kernels", options.analysis.include_unlinked,
            "Also count kernels launched before the recording");
}};

absl::StatusOr<Report> AnswerForecast(const Workload& workload, const Flags& flags) {
  ASSIGN_OR_RETURN(ForecastFlags given, kForecastFlags.Read(flags));
  if (given.to.file.has_value() == given.to.model.has_value()) {
    return InvalidArgument("name one GPU to forecast for, with --to MODEL or --to FILE.json");
  }
  ASSIGN_OR_RETURN(given.analysis.to,
                   given.to.file ? ReadGpuFile(*given.to.file) : DeviceNamed(*given.to.model));
  ASSIGN_OR_RETURN(given.analysis.from, ChosenDevice(given.from, flags));
  Diagnostics diagnostics;
  ASSIGN_OR_RETURN(const Forecast forecast,
                   ForecastWorkload(workload, given.analysis, diagnostics));
  Report report{.warnings = forecast.warnings};
  AddForecastTables(forecast, report);
  AddDiagnostics(diagnostics, report);
  return report;
}

// A --to that names a file is sent as --to-file, since a server opens no client's file.
absl::Status PrepareForecast(Invocation& invocation) {
  ASSIGN_OR_RETURN(const ForecastFlags given, kForecastFlags.Read(invocation.query.flags));
  const std::string to = given.to.model.value_or("");
  std::error_code ignored;
  if (!Contains(to, "/") && !Lower(to).ends_with(".json") &&
      !std::filesystem::is_regular_file(to, ignored)) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const NamedText file, invocation.inputs.ReadForQuery(to));
  return kForecastFlags.Edit(invocation.query.flags,
                             [&](ForecastFlags& options) { options.to = {.file = file}; });
}

}  // namespace

Command ForecastCommand() {
  CommandSpec spec = {.name = "forecast",
                      .summary = "The GPU time that a job or bundle would take on another GPU",
                      .min_sources = 1,
                      .max_sources = 1,
                      .flags = kForecastFlags.specs(),
                      .examples = {"purlin forecast trace.json.gz --to MI355X",
                                   "purlin forecast bundle:acceptance --to next-gpu.json"}};
  return {.spec = std::move(spec).With(AnalysisFlags()),
          .analyze = AnswerForecast,
          .prepare = PrepareForecast};
}

}  // namespace purlin
