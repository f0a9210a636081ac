#include "commands/forecast/forecast_tables.h"

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/strings.h"
#include "report/row_writer.h"

namespace purlin {
namespace {

using Forecasts = std::span<const Forecast>;

constexpr std::array<std::string_view, kWorkKinds> kWorkKindNames = {
    "GEMM",          "experts",       "attention", "convolution",
    "other kernels", "small kernels", "copies",    "communication"};
constexpr std::array<std::string_view, kForecastMethods> kForecastMethodNames = {
    "modelled",
    "roofline, by counters",
    "roofline, by shapes",
    "matrix rate",
    "bandwidth",
    "launch cost",
    "links",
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

// Begins a row, which names its GPU if there are several.
RowWriter& NextOfTarget(RowWriter& rows, const Forecast& forecast, Forecasts all) {
  rows.Next();
  return all.size() > 1 ? rows.Show("To", forecast.to) : rows;
}

void AddForecastSteps(Forecasts forecasts, Report& report) {
  RowWriter rows(report, "forecast_step", "Step");
  const bool is_bundle = !forecasts.front().jobs.empty();
  for (const Forecast& forecast : forecasts) {
    const StepForecast& step = forecast.step;
    NextOfTarget(rows, forecast, forecasts)
        .Show("Measured_Step(ms)", step.measured_ns / 1e6)
        .Show("Forecast_Step(ms)", step.forecast_ns / 1e6)
        .Show("Low_Step(ms)", step.low_ns / 1e6, Style::kPlain, !forecast.to.empty())
        .Show("High_Step(ms)", step.high_ns / 1e6, Style::kPlain, !forecast.to.empty())
        .Show("Change(%)", 100 * (step.forecast_ns / step.measured_ns - 1), Style::kChange)
        .Show("Replay_Error(%)", step.replay_error_percent)
        .Show("GPU_Hours_Change(%)",
              100 * (step.forecast_elapsed_ns / step.measured_elapsed_ns - 1), Style::kChange,
              is_bundle);
  }
  std::string& note = rows.table().note =
      "From a replay of the job, in which the host keeps its pace.";
  if (is_bundle) note += " GPU_Hours_Change counts each job by its weighted GPU time, idle or not.";
  if (forecasts.front().step.partial_source) {
    note +=
        " The source lacks host calls or other ranks, so the replay cannot tell all that the GPU "
        "waits for.";
  }
}

std::string NoteOnTotal(const Forecast& forecast) {
  const ForecastTimes& total = forecast.total;
  std::string note = "From a model, not a measurement. Idle time is not included. ";
  note += forecast.to.empty() ? "The GPU stays the same."
          : total.checked_us > 0
              ? absl::StrFormat(
                    "Model_Error is how far off the model is on the GPU that the job ran on, "
                    "for the %.0f%% of the time that has shapes or counters.",
                    100 * total.checked_us / total.measured_us)
              : "There are no shapes or counters, so the forecast rests on kernels' names.";
  if (forecast.unlinked_events > 0) {
    StrAppend(&note, " As in `report`, ", Counted(forecast.unlinked_events, "GPU event"),
              " launched before the recording count only with --include_unlinked_kernels.");
  }
  return note;
}

void AddForecastTotals(Forecasts forecasts, Report& report) {
  RowWriter rows(report, "forecast", "GPU busy time");
  rows.table().note = NoteOnTotal(forecasts.front());
  for (const Forecast& forecast : forecasts) {
    const ForecastTimes& total = forecast.total;
    std::vector<std::string> from;
    from.reserve(forecast.bases.size());
    std::vector<std::string> to;
    for (const auto& [gpu, basis] : forecast.bases) {
      from.push_back(gpu);
      if (std::ranges::count(to, basis.to) == 0) to.push_back(basis.to);
    }
    ShowForecastTimes(rows.Next().Show("From", Join(from, ", ")).Show("To", Join(to, ", ")), total);
    // People get these from the table of methods.
    const auto percent = [&](double us) { return 100 * (us / total.measured_us); };
    rows.Keep("Modelled(%)", percent(forecast.parts.Of(ForecastMethod::kModelled).measured_us))
        .Keep("Scaled(%)", percent(forecast.parts.ScaledMicroseconds()))
        .Keep("Unchanged(%)", percent(forecast.parts.Of(ForecastMethod::kUnchanged).measured_us))
        .Keep("Checked(%)", percent(total.checked_us));
    KeepForecastStep(rows, forecast.step);
    rows.Keep("By_Name_Alone(%)", percent(total.unmodelled_us));
    if (!forecast.to.empty() && to != std::vector{forecast.to}) {
      StrAppend(&rows.table().note, " Work that ran on a part of the ", forecast.to,
                " stays on that part; for the whole GPU, give --to a GPU file that names it.");
    }
  }
}

void AddForecastJobs(Forecasts forecasts, Report& report) {
  RowWriter rows(report, "forecast_jobs", "By job");
  for (size_t i = 0; i < forecasts.front().jobs.size(); ++i) {
    for (const Forecast& forecast : forecasts) {
      const JobForecast& job = forecast.jobs[i];
      NextOfTarget(rows, forecast, forecasts).Show("Job", job.name);
      ShowForecastTimes(rows, TotalOfKinds(job.by_kind));
      KeepForecastStep(rows, job.step);
      rows.Keep("Step_Change(%)", 100 * (job.step.forecast_ns / job.step.measured_ns - 1))
          .Keep("Low_Step(ms)", job.step.low_ns / 1e6)
          .Keep("High_Step(ms)", job.step.high_ns / 1e6);
    }
  }
}

template <size_t kParts>
void AddForecastParts(RowWriter rows, Forecasts forecasts, std::string_view heading,
                      const std::array<std::string_view, kParts>& names,
                      std::array<ForecastTimes, kParts> TimeBreakdown::* parts) {
  for (size_t i = 0; i < kParts; ++i) {
    for (const Forecast& forecast : forecasts) {
      const ForecastTimes& part = (forecast.parts.*parts)[i];
      if (part.calls == 0) continue;
      NextOfTarget(rows, forecast, forecasts)
          .Show(heading, names[i])
          .Show("Share(%)", 100 * (part.measured_us / forecast.total.measured_us));
      ShowForecastTimes(rows, part);
    }
  }
}

void AddForecastKernels(Forecasts forecasts, Report& report) {
  using Named = std::pair<const TimeBreakdown::Key, ForecastTimes>;
  std::vector<std::pair<const Forecast*, const Named*>> kernels;
  for (const Forecast& forecast : forecasts) {
    for (const Named& named : forecast.parts.by_name) kernels.emplace_back(&forecast, &named);
  }
  std::ranges::stable_sort(kernels, std::greater<>(), [](const auto& kernel) {
    return kernel.second->second.measured_us / 1e3;
  });
  RowWriter rows(report, "forecast_kernels", "By operator or kernel");
  rows.table().shown_rows = 10;
  rows.table().hidden = forecasts.size() > 1;
  for (const auto& [forecast, named] : kernels) {
    const auto& [name, kind, method] = named->first;
    NextOfTarget(rows, *forecast, forecasts)
        .Show("Name", name, Style::kName)
        .Keep("Kind", kWorkKindNames[static_cast<size_t>(kind)])
        .Show("Method", kForecastMethodNames[static_cast<size_t>(method)])
        .Show("Calls", named->second.calls);
    ShowForecastTimes(rows, named->second, /*shows_range=*/false);
  }
}

void AddForecastPeaks(Forecasts forecasts, Report& report) {
  Table& table =
      report.AddTable("forecast_peaks", "The figures that it rests on",
                      {{"Figure"}, {"GPU"}, {"Value"}, {"Unit"}, {"Origin", Style::kProse}});
  table.hidden = forecasts.size() > 1;
  for (const Forecast& forecast : forecasts) {
    for (const auto& [from, basis] : forecast.bases) {
      for (const PeakPair& peak : basis.peaks) {
        for (Row row : {Row{peak.name, from, peak.from.value, peak.unit, peak.from.origin},
                        Row{peak.name, basis.to, peak.to.value, peak.unit, peak.to.origin}}) {
          if (std::ranges::count(table.rows, row) == 0) table.rows.push_back(std::move(row));
        }
      }
    }
  }
  std::ranges::stable_sort(table.rows, {}, [](const Row& row) { return row[0].text(); });
}

}  // namespace

Report ReportOfForecasts(Forecasts forecasts) {
  Report report;
  for (const Forecast& forecast : forecasts) {
    for (const std::string& warning : forecast.warnings) {
      if (std::ranges::count(report.warnings, warning) == 0) report.warnings.push_back(warning);
    }
  }
  // On the same GPU, the step is the answer.
  const bool stays = forecasts.front().to.empty();
  if (stays) AddForecastSteps(forecasts, report);
  AddForecastTotals(forecasts, report);
  if (!stays) AddForecastSteps(forecasts, report);
  AddForecastJobs(forecasts, report);
  AddForecastParts({report, "forecast_kinds", "By kind of kernel"}, forecasts, "Kind",
                   kWorkKindNames, &TimeBreakdown::by_kind);
  if (stays) return report;
  RowWriter methods(report, "forecast_methods", "By method");
  methods.table().hidden = forecasts.size() > 1;
  AddForecastParts(std::move(methods), forecasts, "Method", kForecastMethodNames,
                   &TimeBreakdown::by_method);
  AddForecastKernels(forecasts, report);
  AddForecastPeaks(forecasts, report);
  return report;
}

}  // namespace purlin
