// As much of a timeline as fits in a file that has no server to ask.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/timeline/timeline.h"

namespace purlin {

struct WholeTimelineLimits {
  // About 8 MB of a page, which a browser reads in a fraction of a second.
  int64_t slices = 150'000;
  // With more rows, each would be too coarse to be of use. Those with most of the critical path
  // come first.
  size_t ranks = 128;
  size_t lanes = 2'000;
};

struct WholeTimeline {
  // Two ranks get their streams and threads, and so do further ones while those fit unsummed. All
  // rows then get the lowest level that fits.
  static absl::StatusOr<WholeTimeline> Of(Timeline& timeline, const TimelineOverview& overview,
                                          const WholeTimelineLimits& limits = {});

  std::vector<int> ranks;  // in order
  std::vector<TimelineLane> lanes;
  std::vector<TimelineRow> rows;
  int level = 0;
  TimelineView view;
};

}  // namespace purlin
