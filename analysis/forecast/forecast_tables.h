// The tables of a forecast.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/forecast/projector.h"
#include "analysis/forecast/tally.h"
#include "report/report.h"

namespace purlin {

struct Forecast {
  std::string to;
  Tally tally;
  std::map<std::string, Grounds> grounds;                 // by the GPU that ranks ran on
  std::vector<std::pair<std::string, TimesByKind>> jobs;  // of a bundle
};

void AddForecastTables(const Forecast& forecast, Report& report);

}  // namespace purlin
