#include "commands/forecast/forecast_tables.h"

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "base/strings.h"

namespace purlin {
namespace {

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

std::vector<Column> WithTimeColumns(std::vector<Column> columns, bool hides_range = false) {
  columns.insert(columns.end(), {{"Measured(ms)"},
                                 {"Forecast(ms)"},
                                 {.name = "Low(ms)", .hidden = hides_range},
                                 {.name = "High(ms)", .hidden = hides_range},
                                 {"Change(%)", Style::kChange},
                                 {"Model_Error(%)"}});
  return columns;
}

Row WithTimes(Row row, const ForecastTimes& times) {
  row.insert(row.end(), {times.measured_us / 1e3, times.forecast_us / 1e3, times.low_us / 1e3,
                         times.high_us / 1e3, times.ChangePercent(), times.ModelErrorPercent()});
  return row;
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
  Table& table = report.AddTable("forecast", "GPU busy time", WithTimeColumns({{"From"}, {"To"}}));
  Row& row = table.rows.emplace_back(WithTimes({Join(from, ", "), Join(to, ", ")}, total));

  // People get these from the table of methods.
  const TimeBreakdown& parts = forecast.parts;
  for (const auto& [name, time] :
       {std::pair{"Modelled(%)", parts.Of(ForecastMethod::kModelled).measured_us},
        {"Scaled(%)", parts.ScaledMicroseconds()},
        {"Unchanged(%)", parts.Of(ForecastMethod::kUnchanged).measured_us},
        {"Checked(%)", total.checked_us}}) {
    table.columns.push_back({.name = name, .hidden = true});
    row.emplace_back(100 * (time / total.measured_us));
  }
  table.note = "From a model, not a measurement. Idle time is not included. ";
  table.note += total.checked_us > 0
                    ? absl::StrFormat(
                          "Model_Error is how far off the model is on the GPU that the job ran on, "
                          "for the %.0f%% of the time that has shapes or counters.",
                          100 * total.checked_us / total.measured_us)
                    : "There are no shapes or counters, so the forecast rests on kernels' names.";
  if (to != std::vector{forecast.to}) {
    StrAppend(&table.note, " Work that ran on a part of the ", forecast.to,
              " stays on that part; for the whole GPU, give --to a GPU file that names it.");
  }
  if (forecast.unlinked_events > 0) {
    StrAppend(&table.note, " As in `report`, ", Counted(forecast.unlinked_events, "GPU event"),
              " launched before the recording count only with --include_unlinked_kernels.");
  }
}

void AddForecastParts(std::span<const ForecastTimes> parts, std::span<const std::string_view> names,
                      double whole_us, Table& table) {
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].calls == 0) continue;
    table.rows.push_back(WithTimes({names[i], 100 * (parts[i].measured_us / whole_us)}, parts[i]));
  }
}

void AddForecastKernels(const TimeBreakdown& parts, Report& report) {
  Table& table = report.AddTable(
      "forecast_kernels", "By operator or kernel",
      WithTimeColumns(
          {{"Name", Style::kName}, {"Kind", Style::kPlain, true}, {"Method"}, {"Calls"}},
          /*hides_range=*/true));
  table.shown_rows = 10;
  std::vector<std::pair<TimeBreakdown::Key, ForecastTimes>> kernels(parts.by_name.begin(),
                                                                    parts.by_name.end());
  std::ranges::stable_sort(kernels, std::greater<>(),
                           [](const auto& kernel) { return kernel.second.measured_us / 1e3; });
  for (const auto& [key, times] : kernels) {
    const auto& [name, kind, method] = key;
    table.rows.push_back(WithTimes({name, kWorkKindNames[static_cast<size_t>(kind)],
                                    kForecastMethodNames[static_cast<size_t>(method)], times.calls},
                                   times));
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

}  // namespace

void AddForecastTables(const Forecast& forecast, Report& report) {
  AddForecastTotal(forecast, report);
  if (!forecast.jobs.empty()) {
    Table& table = report.AddTable("forecast_jobs", "By job", WithTimeColumns({{"Job"}}));
    for (const JobForecast& job : forecast.jobs) {
      table.rows.push_back(WithTimes({job.name}, TotalOfKinds(job.by_kind)));
    }
  }
  AddForecastParts(forecast.parts.by_kind, kWorkKindNames, forecast.total.measured_us,
                   report.AddTable("forecast_kinds", "By kind of kernel",
                                   WithTimeColumns({{"Kind"}, {"Share(%)"}})));
  AddForecastParts(forecast.parts.by_method, kForecastMethodNames, forecast.total.measured_us,
                   report.AddTable("forecast_methods", "By method",
                                   WithTimeColumns({{"Method"}, {"Share(%)"}})));
  AddForecastKernels(forecast.parts, report);
  AddForecastPeaks(forecast, report);
}

}  // namespace purlin
