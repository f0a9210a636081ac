// The command `forecast`: a job or bundle on another GPU, with other kernels or with other links.

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "analysis/forecast/forecast.h"
#include "analysis/simulate/chosen_device.h"
#include "base/strings.h"
#include "commands/diagnostics.h"
#include "commands/gpu_choice.h"
#include "commands/invocation.h"
#include "report/row_writer.h"

namespace purlin {
namespace {

struct ForecastFlags {
  GpuChoice to;
  GpuChoice from;
  std::optional<double> network;
  ForecastOptions analysis;
};

// Beyond these a factor is surely a mistake, and times could overflow.
constexpr double kMinSpeedFactor = 1e-6;
constexpr double kMaxSpeedFactor = 1e12;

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
  flags.Add("--to", options.to.model, "GPU", "The other GPU: a model, or a GPU file");
  flags.Add("--to-file", options.to.file, "FILE", "The other GPU's file, whatever its name");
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
  flags
      .Add("--step-range", options.analysis.step_ranges, "NAME",
           "Ranges with this name are steps; * and ? match any text")
      .Repeated();
  flags.Add("--gpu_arch_json_path", options.from.file, "FILE",
            "A GPU file for the GPU that the job ran on");
  flags.Add("--include_unlinked_kernels", options.analysis.include_unlinked,
            "Also count kernels launched before the recording");
}};

constexpr std::array<std::string_view, kWorkKinds> kWorkKindNames = {
    "GEMM",          "attention", "convolution",  "other kernels",
    "small kernels", "copies",    "communication"};
constexpr std::array<std::string_view, kForecastMethods> kForecastMethodNames = {
    "modelled",
    "roofline, by counters",
    "roofline, by shapes",
    "matrix rate",
    "bandwidth",
    "launch cost",
    "unchanged"};

void ShowForecastTimes(RowWriter& row, const ForecastTimes& times, bool shows_range = true) {
  row.Show("Measured(ms)", times.measured_us / 1e3)
      .Show("Forecast(ms)", times.forecast_us / 1e3)
      .Show("Low(ms)", times.low_us / 1e3, Style::kPlain, shows_range)
      .Show("High(ms)", times.high_us / 1e3, Style::kPlain, shows_range)
      .Show("Change(%)", times.ChangePercent(), Style::kChange)
      .Show("Model_Error(%)", times.ModelErrorPercent());
}

void KeepForecastStep(RowWriter& row, const StepForecast& step) {
  row.Keep("Measured_Step(ms)", step.measured_ns / 1e6)
      .Keep("Forecast_Step(ms)", step.forecast_ns / 1e6);
}

void AddForecastStep(const StepForecast& step, Report& report) {
  RowWriter rows(report, "forecast_step", "Step");
  rows.Next()
      .Show("Measured_Step(ms)", step.measured_ns / 1e6)
      .Show("Forecast_Step(ms)", step.forecast_ns / 1e6)
      .Show("Change(%)", 100 * (step.forecast_ns / step.measured_ns - 1), Style::kChange)
      .Show("Replay_Error(%)", step.replay_error_percent);
  rows.table().note = "From a replay of the job, in which the host keeps its pace.";
  if (step.partial_source) {
    rows.table().note +=
        " The source lacks host calls or other ranks, so the replay cannot tell all that the GPU "
        "waits for.";
  }
}

void AddForecastTotal(const Forecast& forecast, Report& report) {
  const ForecastTimes& total = forecast.total;
  std::vector<std::string> from;
  from.reserve(forecast.bases.size());
  std::vector<std::string> to;
  for (const auto& [gpu, basis] : forecast.bases) {
    from.push_back(gpu);
    if (std::ranges::count(to, basis.to) == 0) to.push_back(basis.to);
  }
  RowWriter rows(report, "forecast", "GPU busy time");
  ShowForecastTimes(rows.Next().Show("From", Join(from, ", ")).Show("To", Join(to, ", ")), total);
  // People get these from the table of methods.
  const auto percent = [&](double us) { return 100 * (us / total.measured_us); };
  rows.Keep("Modelled(%)", percent(forecast.parts.Of(ForecastMethod::kModelled).measured_us))
      .Keep("Scaled(%)", percent(forecast.parts.ScaledMicroseconds()))
      .Keep("Unchanged(%)", percent(forecast.parts.Of(ForecastMethod::kUnchanged).measured_us))
      .Keep("Checked(%)", percent(total.checked_us));
  KeepForecastStep(rows, forecast.step);
  Table& table = rows.table();
  table.note = "From a model, not a measurement. Idle time is not included. ";
  table.note += forecast.to.empty() ? "The GPU stays the same."
                : total.checked_us > 0
                    ? absl::StrFormat(
                          "Model_Error is how far off the model is on the GPU that the job ran on, "
                          "for the %.0f%% of the time that has shapes or counters.",
                          100 * total.checked_us / total.measured_us)
                    : "There are no shapes or counters, so the forecast rests on kernels' names.";
  if (!forecast.to.empty() && to != std::vector{forecast.to}) {
    StrAppend(&table.note, " Work that ran on a part of the ", forecast.to,
              " stays on that part; for the whole GPU, give --to a GPU file that names it.");
  }
  if (forecast.unlinked_events > 0) {
    StrAppend(&table.note, " As in `report`, ", Counted(forecast.unlinked_events, "GPU event"),
              " launched before the recording count only with --include_unlinked_kernels.");
  }
}

void AddForecastParts(RowWriter rows, std::string_view heading,
                      std::span<const std::string_view> names, std::span<const ForecastTimes> parts,
                      double whole_us) {
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].calls == 0) continue;
    rows.Next().Show(heading, names[i]).Show("Share(%)", 100 * (parts[i].measured_us / whole_us));
    ShowForecastTimes(rows, parts[i]);
  }
}

void AddForecastKernels(const TimeBreakdown& parts, Report& report) {
  std::vector<std::pair<TimeBreakdown::Key, ForecastTimes>> kernels(parts.by_name.begin(),
                                                                    parts.by_name.end());
  std::ranges::stable_sort(kernels, std::greater<>(),
                           [](const auto& kernel) { return kernel.second.measured_us / 1e3; });
  RowWriter rows(report, "forecast_kernels", "By operator or kernel");
  rows.table().shown_rows = 10;
  for (const auto& [key, times] : kernels) {
    const auto& [name, kind, method] = key;
    rows.Next()
        .Show("Name", name, Style::kName)
        .Keep("Kind", kWorkKindNames[static_cast<size_t>(kind)])
        .Show("Method", kForecastMethodNames[static_cast<size_t>(method)])
        .Show("Calls", times.calls);
    ShowForecastTimes(rows, times, /*shows_range=*/false);
  }
}

void AddForecastPeaks(const Forecast& forecast, Report& report) {
  Table& table =
      report.AddTable("forecast_peaks", "The figures that it rests on",
                      {{"Figure"}, {"GPU"}, {"Value"}, {"Unit"}, {"Origin", Style::kProse}});
  for (const auto& [from, basis] : forecast.bases) {
    for (const PeakPair& peak : basis.peaks) {
      for (Row row : {Row{peak.name, from, peak.from.value, peak.unit, peak.from.origin},
                      Row{peak.name, basis.to, peak.to.value, peak.unit, peak.to.origin}}) {
        if (std::ranges::count(table.rows, row) == 0) table.rows.push_back(std::move(row));
      }
    }
  }
  std::ranges::stable_sort(table.rows, {}, [](const Row& row) { return row[0].text(); });
}

Report ReportOfForecast(const Forecast& forecast) {
  Report report{.warnings = forecast.warnings};
  // On the same GPU, the step is the answer.
  if (forecast.to.empty()) AddForecastStep(forecast.step, report);
  AddForecastTotal(forecast, report);
  if (!forecast.to.empty()) AddForecastStep(forecast.step, report);
  RowWriter jobs(report, "forecast_jobs", "By job");
  for (const JobForecast& job : forecast.jobs) {
    ShowForecastTimes(jobs.Next().Show("Job", job.name), TotalOfKinds(job.by_kind));
    KeepForecastStep(jobs, job.step);
  }
  AddForecastParts({report, "forecast_kinds", "By kind of kernel"}, "Kind", kWorkKindNames,
                   forecast.parts.by_kind, forecast.total.measured_us);
  if (forecast.to.empty()) return report;
  AddForecastParts({report, "forecast_methods", "By method"}, "Method", kForecastMethodNames,
                   forecast.parts.by_method, forecast.total.measured_us);
  AddForecastKernels(forecast.parts, report);
  AddForecastPeaks(forecast, report);
  return report;
}

absl::StatusOr<Report> AnswerForecast(const Workload& workload, const Flags& flags) {
  ASSIGN_OR_RETURN(ForecastFlags given, kForecastFlags.Read(flags));
  const bool names_gpu = given.to.file || given.to.model;
  if ((given.to.file && given.to.model) ||
      (!names_gpu && !given.network && given.analysis.speed_ups.empty())) {
    return InvalidArgument(
        "name one GPU to forecast for, with --to MODEL or --to FILE.json, or a change with "
        "--speed-up or --network");
  }
  if (names_gpu) {
    ASSIGN_OR_RETURN(given.analysis.to,
                     given.to.file ? ReadGpuFile(*given.to.file) : DeviceNamed(*given.to.model));
  }
  given.analysis.network_factor = given.network.value_or(1);
  ASSIGN_OR_RETURN(given.analysis.from, ChosenDevice(given.from, flags));
  Diagnostics diagnostics;
  ASSIGN_OR_RETURN(const Forecast forecast,
                   ForecastWorkload(workload, given.analysis, diagnostics));
  Report report = ReportOfForecast(forecast);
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
  CommandSpec spec = {
      .name = "forecast",
      .summary = "A job's time on another GPU, with faster kernels or with other links",
      .min_sources = 1,
      .max_sources = 1,
      .flags = kForecastFlags.specs(),
      .examples = {"purlin forecast trace.json.gz --to MI355X",
                   "purlin forecast traces/ --speed-up Cijk=2 --network 1.5",
                   "purlin forecast bundle:acceptance --to next-gpu.json"}};
  return {.spec = std::move(spec).With(AnalysisFlags()),
          .analyze = AnswerForecast,
          .prepare = PrepareForecast};
}

}  // namespace purlin
