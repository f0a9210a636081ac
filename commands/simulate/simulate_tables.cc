#include "commands/simulate/simulate_tables.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/simulate/sheet_operations.h"
#include "base/strings.h"
#include "report/gpu_files.h"
#include "report/row_writer.h"

namespace purlin {
namespace {

constexpr std::string_view kShapeTimeColumns[] = {
    "simulated_gpu", "simulated_us", "low_us",  "high_us", "tflops", "tbps",
    "bound",         "tile",         "split_k", "waves",   "basis"};

Row CellsOfShapeTime(const ShapeTime& time) {
  const Timing& timing = time.estimate.timing;
  const Tile& tile = timing.tile;
  return {time.gpu,
          timing.microseconds,
          time.estimate.low_us,
          time.estimate.high_us,
          time.tflops,
          time.tbps,
          kBoundNames[static_cast<size_t>(timing.bound)],
          tile.rows == 0     ? Cell()
          : tile.columns > 0 ? StrCat(tile.rows, "x", tile.columns)
                             : StrCat(tile.rows),
          tile.splits,
          timing.waves,
          time.estimate.basis};
}

// Users' own columns stay text.
Cell CellOfSheetField(const CsvHeader& header, size_t column, const std::string& field) {
  if (field.empty()) return {};
  const std::string name = Lower(header.names[column]);
  if (!IsNumberColumn(name)) return field;
  const std::optional<double> number =
      name.ends_with("_us") ? header.ParseNumber(field) : std::nullopt;
  if (number) return *number;
  if (const std::optional<int64_t> whole = header.ParseInteger(field)) return *whole;
  return field;
}

void ShowPredictionErrors(const PredictionErrors& errors, RowWriter& rows) {
  const auto show = [&](std::string_view method, const ErrorQuantiles& quantiles) {
    rows.Show(StrCat(method, "_median"), quantiles.median_percent)
        .Show(StrCat(method, "_p90"), quantiles.p90_percent);
  };
  rows.Show("operation", errors.operation).Show("rows", errors.only_traces ? "trace" : "all");
  rows.Show("shapes", errors.shapes).Show("models", errors.models);
  show("held_out", errors.held_out);
  show("fitted", errors.fitted);
  show("before", errors.before);
  show("origami", errors.origami);
  show("roofline", errors.roofline);
}

}  // namespace

// The sheets' own columns, and then the results.
void AddSheetTimesTable(std::span<const ShapeSheet> sheets, std::span<const SheetTimes> times,
                        Report& report) {
  Table& table = report.AddTable("simulated", "Simulated times", {});
  table.note = "From a model, not a measurement. About nine in ten real times lie in the range.";
  // Of the sheets' columns, without the results of an earlier run, which the new ones replace.
  std::map<std::string_view, size_t> positions;
  for (const ShapeSheet& sheet : sheets) {
    for (const std::string& name : sheet.header.names) {
      if (positions.contains(name) || std::ranges::count(kShapeTimeColumns, name) > 0) continue;
      positions[name] = table.columns.size();
      table.columns.push_back({.name = name, .hidden = name == "source"});
    }
  }
  for (const std::string_view name : kShapeTimeColumns)
    table.columns.push_back({std::string(name)});
  for (size_t s = 0; s < sheets.size(); ++s) {
    const CsvHeader& header = sheets[s].header;
    for (size_t r = 0; r < sheets[s].rows.size(); ++r) {
      Row& cells = table.rows.emplace_back(table.columns.size());
      for (size_t i = 0; i < header.names.size(); ++i) {
        const auto position = positions.find(header.names[i]);
        if (position == positions.end()) continue;
        cells[position->second] = CellOfSheetField(header, i, sheets[s].rows[r].fields[i]);
      }
      if (const std::optional<ShapeTime>& time = times[s].rows[r]) {
        std::ranges::move(CellsOfShapeTime(*time), cells.begin() + std::ssize(positions));
      }
    }
  }
}

void AddPredictionErrorsTables(const CalibratedGpus& result, Report& report) {
  RowWriter rows(report, "errors", "Absolute error in percent");
  rows.table().note =
      "held_out: by constants fitted without the row's model. fitted: by constants fitted to every "
      "row. before: by the GPU's constants until now. roofline: by the data sheet.";
  for (const CalibratedGpu& gpu : result.gpus) {
    for (const PredictionErrors& errors : gpu.errors) {
      rows.Next().Show("gpu", gpu.device.name);
      ShowPredictionErrors(errors, rows);
    }
  }
  if (result.sheets.empty()) return;
  RowWriter by_sheet(report, "sheet_errors", "The same for each sheet, over all its GPUs");
  for (const auto& [name, operations] : result.sheets) {
    for (const PredictionErrors& errors : operations) {
      by_sheet.Next().Show("sheet", name);
      ShowPredictionErrors(errors, by_sheet);
    }
  }
}

void AddConstantsTables(std::span<const CalibratedGpu> gpus, Report& report) {
  Table& table = report.AddTable("constants", "Fitted constants",
                                 {{"gpu"}, {"kind"}, {"constant"}, {"value"}});
  table.hidden = true;
  std::vector<NamedText> files;
  for (const CalibratedGpu& gpu : gpus) {
    for (const auto& [kind, constants] : gpu.device.simulator) {
      for (const auto& [name, value] : constants) {
        table.rows.push_back({gpu.device.name, kind, name, value});
      }
    }
    files.push_back({gpu.device.name, FormatDeviceFile(gpu.device)});
  }
  AddGpuFilesTable(files, report);
}

}  // namespace purlin
