#include "analysis/timeline/job_lanes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "analysis/collectives/alignment.h"
#include "analysis/merge/scan.h"
#include "analysis/replay/job_replay.h"
#include "analysis/timeline/lane_layout.h"
#include "analysis/timeline/lane_writer.h"
#include "analysis/timeline/timeline.h"

namespace purlin {
namespace {

// More than anybody reads of the list of what is on the critical path.
constexpr size_t kMaxPathParts = 100;

struct LaidOutRank {
  TimelineRank shown;
  int64_t origin = 0;           // on its own clock
  int64_t first_node = 0;       // the time of its graph's, from `origin`
  std::vector<Interval> steps;  // the steady ones, from `origin`
  bool too_long = false;
  bool under_counters = false;
  // These go to the replay and the diagnostics.
  RankGraph graph;
  std::vector<RankCollectives> collectives;
  Skips skips;
};

// On the job's clock, once the ranks are placed.
struct PathStretch {
  int64_t start = 0;
  int64_t end = 0;
  uint32_t rank = 0;  // its place in the job
  uint32_t label = 0;
  int32_t slice = kNoEvent;
};

absl::StatusOr<LaidOutRank> LayOutRank(const Rank& rank, const Activity& activity,
                                       const RankLanes& lanes,
                                       std::vector<RankCollectives> collectives,
                                       std::span<const std::string> step_ranges) {
  LaidOutRank out = {.shown = {.number = rank.number,
                               .host = rank.host,
                               .length_ns = lanes.length_ns,
                               .slices = lanes.slices},
                     .origin = lanes.origin,
                     .too_long = lanes.too_long,
                     .under_counters = rank.timing == Rank::Timing::kUnderCounters,
                     .collectives = std::move(collectives),
                     .skips = activity.skips};
  if (lanes.slices == 0) return out;
  // The critical path then comes back with the slices of its events.
  const GraphInput input = {.activity = activity,
                            .collectives = out.collectives,
                            .step_ranges = step_ranges,
                            .event_numbers = lanes.slice_of_event};
  ASSIGN_OR_RETURN(out.graph, BuildRankGraph(input));
  if (out.graph.steps.empty()) return out;
  out.first_node = out.graph.origin - lanes.origin;
  if (!out.graph.has_marked_steps) return out;
  for (const ReplayStep& step : out.graph.steps) {
    out.steps.push_back({out.first_node + std::llround(step.recorded_start),
                         out.first_node + std::llround(step.recorded_start + step.recorded_ns)});
  }
  return out;
}

class JobLaneBuilder {
 public:
  absl::Status Add(const JobShards& job, LaidOutRank rank) {
    for (const pb::Skip& skip : std::exchange(rank.skips, {})) diagnostics.Add(job, skip);
    if (rank.too_long) {
      diagnostics.AddWarning(StrCat("rank ", rank.shown.number,
                                    " is not drawn, since its times lie over 52 days apart"));
    }
    has_calls_ = has_calls_ || rank.graph.has_calls;
    if (!rank.graph.steps.empty()) replayed_.push_back(ranks_.size());
    RETURN_IF_ERROR(replay_.Add(rank.shown.number, rank.shown.host, std::exchange(rank.graph, {}),
                                std::exchange(rank.collectives, {})));
    ranks_.push_back(std::move(rank));
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Finish() && {
    if (std::ranges::all_of(ranks_, [](const auto& rank) { return rank.shown.slices == 0; }))
      return FailedPrecondition("the source has no times of kernels or host calls; record a trace");
    if (!replayed_.empty()) {
      RETURN_IF_ERROR(replay_.Finish(nullptr, [&](size_t rank, const PathLink& link) {
        const int64_t first_node = ranks_[replayed_[rank]].first_node;
        path_.push_back({first_node + std::llround(link.start_ns),
                         first_node + std::llround(link.end_ns), replayed_[rank], link.label,
                         link.event});
      }));
      for (const std::string& warning : replay_.warnings()) diagnostics.AddWarning(warning);
      path_rank_ = replayed_[replay_.baseline().median_rank];
    }
    PlaceRanks();
    if (job_.length() > lanes::kMaxTime)
      return FailedPrecondition("the ranks' recordings lie over 52 days apart");
    JoinPath();
    WriteLanes();
    WriteOverview();
    return std::move(writer_).Finish(std::move(job_));
  }

  Diagnostics diagnostics;

 private:
  // Ranks that collectives tie together are placed against each other by those. Nothing ties one
  // such group to another. It keeps its own clock if that has it overlap with the largest group,
  // and otherwise begins with that group, since most clocks count from their node's boot.
  void PlaceRanks() {
    std::vector<size_t> first_of(ranks_.size());  // of each rank's group
    std::iota(first_of.begin(), first_of.end(), 0);
    std::vector<int64_t> in_group(ranks_.size());  // from the origin of that first rank
    const std::vector<double> errors = replay_.ClockErrors();
    for (size_t i = 0; i < replayed_.size(); ++i) {
      const size_t at = replayed_[i];
      first_of[at] = replayed_[replay_.ranks()[i].clock];
      in_group[at] = std::llround(replay_.ranks()[i].start_ns) - ranks_[at].first_node +
                     ranks_[first_of[at]].first_node;
      ranks_[at].shown.clock_error_ns = errors[i];
    }
    std::vector<size_t> members(ranks_.size());
    for (size_t i = 0; i < ranks_.size(); ++i) members[first_of[i]] += ranks_[i].shown.slices > 0;
    const size_t largest = std::ranges::max_element(members) - members.begin();
    int64_t earliest = 0;
    for (size_t i = 0; i < ranks_.size(); ++i) {
      TimelineRank& rank = ranks_[i].shown;
      const LaidOutRank& first = ranks_[first_of[i]];
      const int64_t apart = WrappingDifference(first.origin, ranks_[largest].origin);
      const bool overlaps =
          apart >= -first.shown.length_ns && apart <= ranks_[largest].shown.length_ns;
      const bool tied = members[first_of[i]] > 1;
      if (tied) rank.tied_to = first.shown.number;
      rank.alignment = rank.slices == 0                 ? RankAlignment::kNoTimes
                       : tied && first_of[i] == largest ? RankAlignment::kCollectives
                       : overlaps                       ? RankAlignment::kOwnClock
                                                        : RankAlignment::kStart;
      rank.start_ns = in_group[i] + (overlaps ? apart : 0);
      earliest = std::min(earliest, rank.start_ns);
    }
    for (LaidOutRank& rank : ranks_) {
      rank.shown.start_ns -= earliest;
      job_.set_length(std::max(job_.length(), rank.shown.start_ns + rank.shown.length_ns));
    }
  }

  // Where the path passes to another rank, the error of their clocks may have its links overlap.
  void JoinPath() {
    for (PathStretch& stretch : path_) {
      stretch.start += ranks_[stretch.rank].shown.start_ns;
      stretch.end += ranks_[stretch.rank].shown.start_ns;
    }
    std::ranges::stable_sort(path_, {}, &PathStretch::end);
    size_t kept = 0;
    for (PathStretch stretch : path_) {
      PathStretch* last = kept == 0 ? nullptr : &path_[kept - 1];
      stretch.start = std::max(stretch.start, last == nullptr ? 0 : last->end);
      if (stretch.end <= stretch.start) continue;
      ranks_[stretch.rank].shown.critical_ns += stretch.end - stretch.start;
      if (last != nullptr && last->end == stretch.start && last->rank == stretch.rank &&
          last->label == stretch.label && last->slice == stretch.slice) {
        last->end = stretch.end;
      } else {
        path_[kept++] = stretch;
      }
    }
    path_.resize(kept);
  }

  void WriteLanes() {
    std::vector<std::pair<int64_t, int64_t>> names;  // for each label: as shown, and a kernel's
    names.reserve(replay_.labels().size());
    for (const TimeLabel& label : replay_.labels()) {
      const int64_t whole = writer_.Intern(label.name);
      const bool is_kernel = label.kind == TimeKind::kKernel;
      names.emplace_back(is_kernel ? writer_.Intern(ShortKernelName(label.name)) : whole,
                         is_kernel ? whole : 0);
    }
    const auto write = [&](const PathStretch& stretch) {
      writer_.Add({.start = stretch.start,
                   .end = stretch.end,
                   .kind = SliceKindOf(replay_.labels()[stretch.label].kind),
                   .name = names[stretch.label].first,
                   .link = stretch.slice == kNoEvent ? kNullInt : stretch.slice,
                   .rank = ranks_[stretch.rank].shown.number},
                  {.kernel = names[stretch.label].second});
    };
    writer_.StartLane(LaneRole::kCriticalPath, "critical path", 0);
    std::ranges::for_each(path_, write);

    writer_.StartLane(LaneRole::kSteps, "steps", 0);
    const LaidOutRank& stepping = ranks_[path_rank_];
    for (size_t i = 0; i < stepping.steps.size(); ++i) {
      writer_.Add({.start = stepping.shown.start_ns + stepping.steps[i].start,
                   .end = stepping.shown.start_ns + stepping.steps[i].end,
                   .kind = SliceKind::kRange,
                   .name = writer_.Intern(StrCat("steady step ", i + 1)),
                   .rank = stepping.shown.number});
    }

    std::ranges::stable_sort(path_, {}, &PathStretch::rank);
    job_.mutable_path_lanes()->Resize(static_cast<int>(ranks_.size()), kNoLane);
    if (!path_.empty() && path_.front().rank == path_.back().rank) {
      job_.set_path_lanes(static_cast<int>(path_[0].rank), kPathLane);
      return;
    }
    for (const PathStretch& stretch : path_) {
      const auto at = static_cast<int>(stretch.rank);
      if (job_.path_lanes(at) == kNoLane)
        job_.set_path_lanes(at, writer_.StartLane(LaneRole::kCriticalPath, "", 0));
      write(stretch);
    }
  }

  void WriteParts(cached::JobTimeline::Overview& overview) const {
    std::vector<int64_t> by_label(replay_.labels().size());
    for (const PathStretch& stretch : path_) by_label[stretch.label] += stretch.end - stretch.start;
    std::map<std::pair<TimeKind, std::string_view>, int64_t> by_name;
    for (size_t i = 0; i < by_label.size(); ++i) {
      const TimeLabel& label = replay_.labels()[i];
      if (by_label[i] > 0) by_name[{label.kind, label.name}] += by_label[i];
    }
    std::vector<std::pair<std::pair<TimeKind, std::string_view>, int64_t>> parts(by_name.begin(),
                                                                                 by_name.end());
    std::ranges::stable_sort(parts, std::greater(), [](const auto& part) { return part.second; });
    parts.resize(std::min(parts.size(), kMaxPathParts));
    for (const auto& [key, ns] : parts) {
      cached::JobTimeline::Part& part = *overview.add_parts();
      part.set_kind(static_cast<uint32_t>(key.first));
      part.set_name(std::string(key.second));
      part.set_ns(ns);
    }
  }

  void WriteOverview() {
    cached::JobTimeline::Overview overview;
    for (const LaidOutRank& laid_out : ranks_) {
      const TimelineRank& rank = laid_out.shown;
      job_.add_numbers(rank.number);
      job_.add_starts(rank.start_ns);
      job_.add_slices(rank.slices);
      cached::JobTimeline::Rank& out = *overview.add_ranks();
      out.set_host(rank.host);
      out.set_length(rank.length_ns);
      out.set_alignment(static_cast<uint32_t>(rank.alignment));
      if (rank.tied_to) out.set_tied_to(*rank.tied_to);
      out.set_clock_error_ns(rank.clock_error_ns);
      out.set_critical_ns(rank.critical_ns);
      if (laid_out.under_counters) overview.set_under_counters(true);
    }
    WriteParts(overview);
    overview.set_steps(std::ssize(ranks_[path_rank_].steps));
    overview.set_replay_error_percent(replay_.baseline().ErrorPercent());
    overview.set_has_calls(has_calls_);
    job_.set_overview(overview.SerializeAsString());
    job_.set_path_rank(ranks_[path_rank_].shown.number);
    for (std::string& warning : diagnostics.Warnings()) job_.add_warnings(std::move(warning));
  }

  std::vector<LaidOutRank> ranks_;
  JobReplay replay_;
  std::vector<uint32_t> replayed_;  // the place in `ranks_` of each of the replay's ranks
  size_t path_rank_ = 0;
  std::vector<PathStretch> path_;
  bool has_calls_ = false;
  LaneWriter writer_;
  cached::JobTimeline job_;
};

}  // namespace

absl::StatusOr<std::string> MakeJobLanes(
    const Workload& one_job, std::span<const std::string> step_ranges,
    const std::function<void(int rank, std::string_view bytes)>& keep) {
  JobLaneBuilder builder;
  RETURN_IF_ERROR(ScanRanks<LaidOutRank>(
      one_job, &builder.diagnostics,
      [&](const JobShards& job, const Rank& rank) -> absl::StatusOr<LaidOutRank> {
        ASSIGN_OR_RETURN(const Activity activity, Activity::Of(rank));
        std::vector<RankCollectives> collectives = RankCollectives::Of(job, rank, activity);
        RankLanes lanes = RankLanes::Of(rank, activity, collectives);
        keep(rank.number, std::exchange(lanes.bytes, {}));
        return LayOutRank(rank, activity, lanes, std::move(collectives), step_ranges);
      },
      [&](LaidOutRank rank) { return builder.Add(one_job.jobs[0], std::move(rank)); }));
  return std::move(builder).Finish();
}

}  // namespace purlin
