// The tables of `simulate`.
#pragma once

#include <span>

#include "analysis/calibrate/calibrate_gpus.h"
#include "analysis/simulate/sheet_times.h"
#include "report/report.h"

namespace purlin {

// `times` has an entry for each sheet.
void AddSheetTimesTable(std::span<const ShapeSheet> sheets, std::span<const SheetTimes> times,
                        Report& report);

void AddPredictionErrorsTables(const CalibratedGpus& result, Report& report);
void AddConstantsTables(std::span<const CalibratedGpu> gpus, Report& report);

}  // namespace purlin
