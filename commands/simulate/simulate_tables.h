// The tables of `simulate`.
#pragma once

#include <span>

#include "analysis/calibrate/calibrate_gpus.h"
#include "analysis/simulate/sheet_times.h"
#include "report/report.h"

namespace purlin {

// `simulated`: the sheets' own columns, and then the results. `times` has one for each sheet.
void AddSheetTimesTable(std::span<const ShapeSheet> sheets, std::span<const SheetTimes> times,
                        Report& report);

// `errors`.
void AddPredictionErrorsTable(std::span<const CalibratedGpu> gpus, Report& report);

// The hidden tables `constants` and `gpu_files`.
void AddConstantsTables(std::span<const CalibratedGpu> gpus, Report& report);

}  // namespace purlin
