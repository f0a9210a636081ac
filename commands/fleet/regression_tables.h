// The tables and sentences of `regressions`. `all` is in order of team, as SeriesOf gives it.
#pragma once

#include <span>
#include <string>

#include "analysis/fleet/open_regressions.h"
#include "report/report.h"

namespace purlin {

// `pair` is the value of --between.
absl::Status AddBetween(std::span<const Series> all, const std::string& pair, Table& findings,
                        Report& report);

// The causes, the open regressions and the series. `some_runs` says that labels chose the runs.
void AddRegressionTables(std::span<const Series> all, const OpenRegressions& open, bool some_runs,
                         Table& findings, Report& report);

// What has been accepted, singly or as a job's new normal. Only a single series shows it to people.
void AddAcceptances(std::span<const Series> all, const OpenRegressions& open,
                    const AcceptedJobs& jobs, bool shown, Report& report);

// Every run of each series.
void AddHistory(std::span<const Series> all, const OpenRegressions& open, Report& report);

void WarnOfIncompleteRuns(std::span<const Series> all, std::vector<std::string>& warnings);

}  // namespace purlin
