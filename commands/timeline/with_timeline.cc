#include "commands/timeline/with_timeline.h"

#include "commands/timeline/timeline_tables.h"

namespace purlin {
namespace {

struct WithTimeline {
  bool wanted = false;
};

constexpr FlagTable<WithTimeline> kWithTimelineFlags = {[](FlagSet& flags, WithTimeline& options) {
  flags.Add("--with-timeline", options.wanted,
            "Add the tables of timeline --whole, as an HTML file has them");
}};

}  // namespace

std::vector<FlagSpec> WithTimelineFlags() { return kWithTimelineFlags.specs(); }

absl::Status AskForTimeline(Flags& flags) {
  return kWithTimelineFlags.Edit(flags, [](WithTimeline& options) { options.wanted = true; });
}

absl::Status AddTimelineIfAsked(const Workload& workload, const Flags& flags,
                                const std::vector<std::string>& step_ranges, Report& report) {
  ASSIGN_OR_RETURN(const WithTimeline given, kWithTimelineFlags.Read(flags));
  if (!given.wanted) return absl::OkStatus();
  absl::StatusOr<Timeline> timeline = Timeline::Open(workload, {step_ranges});
  if (absl::IsFailedPrecondition(timeline.status())) return absl::OkStatus();
  RETURN_IF_ERROR(timeline.status());
  return AddWholeTimeline(workload, *timeline, report);
}

}  // namespace purlin
