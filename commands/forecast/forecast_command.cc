// The command `forecast`: a job or bundle on another GPU, with other kernels or with other links.

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/forecast/forecast.h"
#include "analysis/simulate/chosen_device.h"
#include "base/strings.h"
#include "commands/diagnostics.h"
#include "commands/forecast/forecast_tables.h"
#include "commands/gpu_choice.h"
#include "commands/invocation.h"
#include "commands/missing_steps.h"
#include "commands/trace_flags.h"

namespace purlin {
namespace {

struct ForecastFlags {
  std::vector<std::string> to;
  std::vector<NamedText> to_files;
  GpuChoice from;
  std::optional<double> network;
  ForecastOptions analysis;
};

// Beyond these a factor is surely a mistake, and times could overflow.
constexpr double kMinSpeedFactor = 1e-6;
constexpr double kMaxSpeedFactor = 1e12;
// Each GPU takes a pass over the source.
constexpr size_t kMaxTargets = 32;

absl::Status AddSpeedUp(const std::string& text, std::vector<SpeedUp>& speed_ups) {
  const size_t equals = text.rfind('=');
  const bool has_pattern = equals != std::string::npos && equals > 0;
  const double factor = has_pattern ? ParseDouble(text.substr(equals + 1)).value_or(0) : 0;
  if (factor < kMinSpeedFactor || factor > kMaxSpeedFactor) {
    return InvalidArgument("'%s' is not a pattern and a factor above 0, such as Cijk=2", text);
  }
  speed_ups.push_back({text.substr(0, equals), factor});
  return absl::OkStatus();
}

constexpr FlagTable<ForecastFlags> kForecastFlags = {[](FlagSet& flags, ForecastFlags& options) {
  flags
      .Add("--to", options.to, "GPU",
           "The other GPU: a model, or a GPU file. Repeat it to set several side by side")
      .Repeated();
  flags.Add("--to-file", options.to_files, "FILE", "The other GPU's file, whatever its name")
      .Repeated();
  flags
      .AddParsed("--speed-up", "PATTERN=FACTOR",
                 "Kernels whose name contains the pattern run this many times as fast",
                 [&options](const std::string& text) {
                   return AddSpeedUp(text, options.analysis.speed_ups);
                 })
      .Repeated();
  flags
      .Add("--network", options.network, "FACTOR",
           "Transfers between ranks are this many times as fast")
      .Range(kMinSpeedFactor, kMaxSpeedFactor);
  BindStepRangeFlag(flags, options.analysis.step_ranges);
  flags.Add("--gpu_arch_json_path", options.from.file, "FILE",
            "A GPU file for the GPU that the job ran on");
  flags.Add("--include_unlinked_kernels", options.analysis.include_unlinked,
            "Also count kernels launched before the recording");
}};

// In the order of --to, where a file that was sent stands for its name, and then the other files.
absl::StatusOr<std::vector<Device>> TargetsOf(const ForecastFlags& given) {
  std::vector<NamedText> files = given.to_files;
  if (std::max(given.to.size(), files.size()) > kMaxTargets) {
    return InvalidArgument("a forecast takes at most %d GPUs", kMaxTargets);
  }
  std::vector<Device> targets;
  for (const std::string& name : given.to) {
    const auto file = std::ranges::find(files, name, &NamedText::name);
    ASSIGN_OR_RETURN(targets.emplace_back(),
                     file == files.end() ? DeviceNamed(name) : ReadGpuFile(*file));
    if (file != files.end()) files.erase(file);
  }
  for (const NamedText& file : files) {
    ASSIGN_OR_RETURN(targets.emplace_back(), ReadGpuFile(file));
  }
  return targets;
}

absl::StatusOr<Report> AnswerForecast(const Workload& workload, const Flags& flags) {
  ASSIGN_OR_RETURN(ForecastFlags given, kForecastFlags.Read(flags));
  ASSIGN_OR_RETURN(const std::vector<Device> targets, TargetsOf(given));
  if (targets.empty() && !given.network && given.analysis.speed_ups.empty()) {
    return InvalidArgument(
        "name a GPU to forecast for, with --to MODEL or --to FILE.json, or a change with "
        "--speed-up or --network");
  }
  given.analysis.network_factor = given.network.value_or(1);
  ASSIGN_OR_RETURN(given.analysis.from, ChosenDevice(given.from, flags));
  std::vector<Forecast> forecasts(std::max<size_t>(1, targets.size()));
  // Every pass finds the same faults in the source.
  std::vector<Diagnostics> diagnostics(forecasts.size());
  for (size_t i = 0; i < forecasts.size(); ++i) {
    if (!targets.empty()) given.analysis.to = targets[i];
    ASSIGN_OR_RETURN(forecasts[i], ForecastWorkload(workload, given.analysis, diagnostics[i]));
  }
  Report report = ReportOfForecasts(forecasts);
  AddDiagnostics(diagnostics.front(), report);
  if (given.network) {
    StrAppend(&std::ranges::find(report.tables, "forecast", &Table::id)->note,
              " Here --network also scales the time in which a transfer waits for a late rank, so "
              "judge it by the step.");
  }
  for (const std::string& job : forecasts.front().without_steps)
    WarnOfMissingSteps(job, given.analysis.step_ranges, report.warnings);
  return report;
}

// A --to that names a file is sent as --to-file, since a server opens no client's file.
absl::Status PrepareForecast(Invocation& invocation) {
  ASSIGN_OR_RETURN(ForecastFlags given, kForecastFlags.Read(invocation.query.flags));
  const size_t files_given = given.to_files.size();
  for (std::string& to : given.to) {
    std::error_code ignored;
    if (!Contains(to, "/") && !Lower(to).ends_with(".json") &&
        !std::filesystem::is_regular_file(to, ignored)) {
      continue;
    }
    ASSIGN_OR_RETURN(given.to_files.emplace_back(), invocation.inputs.ReadForQuery(to));
    to = given.to_files.back().name;
  }
  if (given.to_files.size() == files_given) return absl::OkStatus();
  // A single file needs no name to keep its place, and older servers refuse one.
  if (given.to.size() == 1 && files_given == 0) given.to.clear();
  return kForecastFlags.Edit(invocation.query.flags, [&](ForecastFlags& options) {
    options.to = given.to;
    options.to_files = given.to_files;
  });
}

}  // namespace

Command ForecastCommand() {
  CommandSpec spec = {
      .name = "forecast",
      .summary = "A job's time on another GPU, with faster kernels or with other links",
      .min_sources = 1,
      .max_sources = 1,
      .flags = kForecastFlags.specs(),
      .examples = {"purlin forecast trace.json.gz --to MI355X",
                   "purlin forecast traces/ --speed-up Cijk=2 --network 1.5",
                   "purlin forecast bundle:acceptance --to MI355X --to B200 --to next-gpu.json"}};
  return {.spec = std::move(spec).With(AnalysisFlags()),
          .analyze = AnswerForecast,
          .prepare = PrepareForecast};
}

}  // namespace purlin
