#include "analysis/forecast/forecast_tables.h"

#include <algorithm>

#include "base/strings.h"

namespace purlin {
namespace {

constexpr int64_t kShownKernels = 10;

std::vector<Column> WithTimeColumns(std::vector<Column> columns) {
  columns.insert(columns.end(), {{"Measured(ms)"},
                                 {"Forecast(ms)"},
                                 {"Low(ms)"},
                                 {"High(ms)"},
                                 {"Change(%)", Style::kChange},
                                 {"Model_Error(%)"}});
  return columns;
}

Row WithTimes(Row row, const Times& times) {
  row.insert(row.end(), {times.measured / 1e3, times.forecast / 1e3, times.low / 1e3,
                         times.high / 1e3, 100 * (times.forecast / times.measured - 1),
                         100 * (times.own_predicted / times.own_measured - 1)});
  return row;
}

void AddTotal(const Forecast& forecast, const Times& total, Report& report) {
  std::vector<std::string> from;
  from.reserve(forecast.grounds.size());
  std::vector<std::string> to;
  for (const auto& [gpu, grounds] : forecast.grounds) {
    from.push_back(gpu);
    if (std::ranges::count(to, grounds.to) == 0) to.push_back(grounds.to);
  }
  Table& table = report.AddTable("forecast", "GPU busy time", WithTimeColumns({{"From"}, {"To"}}));
  Row& row = table.rows.emplace_back(WithTimes({Join(from, ", "), Join(to, ", ")}, total));

  // People get these from the table of methods.
  double scaled = 0;
  for (size_t i = 0; i < kMethodNames.size(); ++i) {
    const auto method = static_cast<Method>(i);
    if (method != Method::kModelled && method != Method::kUnchanged) {
      scaled += forecast.tally.methods[i].measured;
    }
  }
  const auto time_of = [&](Method method) {
    return forecast.tally.methods[static_cast<size_t>(method)].measured;
  };
  for (const auto& [name, time] : {std::pair{"Modelled(%)", time_of(Method::kModelled)},
                                   {"Scaled(%)", scaled},
                                   {"Unchanged(%)", time_of(Method::kUnchanged)},
                                   {"Checked(%)", total.own_measured}}) {
    table.columns.push_back({.name = name, .hidden = true});
    row.emplace_back(100 * (time / total.measured));
  }
  table.note = "From a model, not a measurement. Idle time is not included. ";
  table.note += total.own_measured > 0
                    ? absl::StrFormat(
                          "Model_Error is how far off the model is on the GPU that the job ran on, "
                          "for the %.0f%% of the time that has shapes or counters.",
                          100 * total.own_measured / total.measured)
                    : "There are no shapes or counters, so the forecast rests on kernels' names.";
  if (to != std::vector{forecast.to}) {
    StrAppend(&table.note, " Work that ran on a part of the ", forecast.to,
              " stays on that part; for the whole GPU, give --to a GPU file that names it.");
  }
}

void AddParts(std::span<const Times> parts, std::span<const std::string_view> names, double whole,
              Table& table) {
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].calls == 0) continue;
    table.rows.push_back(WithTimes({names[i], 100 * (parts[i].measured / whole)}, parts[i]));
  }
}

void AddKernels(const Tally& tally, Report& report) {
  Table& table = report.AddTable(
      "forecast_kernels", "By operator or kernel",
      WithTimeColumns(
          {{"Name", Style::kName}, {"Kind", Style::kPlain, true}, {"Method"}, {"Calls"}}));
  table.shown_rows = kShownKernels;
  for (const char* name : {"Low(ms)", "High(ms)"})
    table.columns[*table.FindColumn(name)].hidden = true;
  for (const auto& [key, times] : tally.names) {
    const auto& [name, kind, method] = key;
    table.rows.push_back(WithTimes({name, kWorkKindNames[static_cast<size_t>(kind)],
                                    kMethodNames[static_cast<size_t>(method)], times.calls},
                                   times));
  }
  const size_t measured = *table.FindColumn("Measured(ms)");
  std::ranges::stable_sort(table.rows, std::greater<>(),
                           [&](const Row& row) { return row[measured].number(); });
}

void AddPeaks(const Forecast& forecast, Report& report) {
  Table& table =
      report.AddTable("forecast_peaks", "The figures that it rests on",
                      {{"Figure"}, {"GPU"}, {"Value"}, {"Unit"}, {"Origin", Style::kProse}});
  for (const auto& [from, grounds] : forecast.grounds) {
    for (const Peak& peak : grounds.peaks) {
      for (Row row : {Row{peak.name, from, peak.from.value, peak.unit, peak.from.origin},
                      Row{peak.name, grounds.to, peak.to.value, peak.unit, peak.to.origin}}) {
        if (std::ranges::count(table.rows, row) == 0) table.rows.push_back(std::move(row));
      }
    }
  }
  std::ranges::stable_sort(table.rows, {}, [](const Row& row) { return row[0].text(); });
}

}  // namespace

void AddForecastTables(const Forecast& forecast, Report& report) {
  const Tally& tally = forecast.tally;
  const Times total = TotalOf(tally.kinds);
  AddTotal(forecast, total, report);
  if (!forecast.jobs.empty()) {
    Table& table = report.AddTable("forecast_jobs", "By job", WithTimeColumns({{"Job"}}));
    for (const auto& [name, kinds] : forecast.jobs) {
      table.rows.push_back(WithTimes({name}, TotalOf(kinds)));
    }
  }
  AddParts(tally.kinds, kWorkKindNames, total.measured,
           report.AddTable("forecast_kinds", "By kind of kernel",
                           WithTimeColumns({{"Kind"}, {"Share(%)"}})));
  AddParts(tally.methods, kMethodNames, total.measured,
           report.AddTable("forecast_methods", "By method",
                           WithTimeColumns({{"Method"}, {"Share(%)"}})));
  AddKernels(tally, report);
  AddPeaks(forecast, report);
}

}  // namespace purlin
