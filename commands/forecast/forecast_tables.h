// The tables of a forecast.
#pragma once

#include "analysis/forecast/forecast.h"
#include "report/report.h"

namespace purlin {

void AddForecastTables(const Forecast& forecast, Report& report);

}  // namespace purlin
