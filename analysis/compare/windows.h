// Comparisons in which some runs are windows without marked steps. The method is in work_rate.h.
#pragma once

#include <string>

#include "analysis/compare/comparison.h"
#include "analysis/compare/contest.h"

namespace purlin {

bool HasWindows(const Contest& contest);

// A whole run has a start-up that windows lack, so a baseline with both would look noisy. Of the
// runs that a label brought, a whole candidate keeps the whole ones, if there are any. A window
// keeps the windows, and the whole runs before the first of them.
void KeepToOneKindOfRun(Contest& contest);

// Scales every run to the work of the baseline's last. Returns why it cannot, or nothing.
std::string GoByRate(Contest& contest);
std::string NoCommonWork(const ComparedRun& one, const ComparedRun& other);

// Why a run that was not found slower may be slower all the same, as sentences without the last
// full stop, or nothing. Above all, runs that nobody marked may be windows.
std::string DoubtAboutWindows(const Contest& contest, const Comparison& comparison,
                              const Thresholds& thresholds, bool is_series);

}  // namespace purlin
