// Which of a series' regressions somebody has accepted, one by one.
//
//   const auto acceptances = MatchAcceptances(series, regressions);
//   // acceptances[i] is null if regressions[i] is open
//
// Regressions are found anew whenever a run arrives, so an acceptance has to find its own again.
// That may since have moved by a few runs, lost its first job, or had its kernel renamed. An
// acceptance covers the nearest regression of the same kernel, and never more than one. It covers
// none that began after it was given, and none that has grown much since.
#pragma once

#include <span>
#include <vector>

#include "analysis/fleet/regressions.h"

namespace purlin {

pb::AcceptedRegression AcceptanceOf(const Series& series, const SeriesRegression& regression);

// For each of `regressions`, one of the series' accepted_regressions or null.
std::vector<const pb::AcceptedRegression*> MatchAcceptances(
    const Series& series, std::span<const SeriesRegression> regressions);

std::vector<SeriesRegression> WithoutAccepted(const Series& series,
                                              std::vector<SeriesRegression> regressions);

// Sets `starts_baseline` in the latest of `accepted` up to which no regression is open, and clears
// it in the others. They take the place of the series' own.
void MarkStartOfBaseline(Series series, std::span<const SeriesRegression> regressions,
                         std::span<pb::AcceptedRegression> accepted);

}  // namespace purlin
