#include "analysis/timeline/timeline.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/timeline/job_lanes.h"
#include "analysis/timeline/lane_layout.h"
#include "base/digest.h"
#include "base/parallel.h"
#include "base/strings.h"

namespace purlin {
namespace {

// A graph may launch thousands of kernels, of which a list shows the first.
constexpr size_t kMaxLinked = 100;

absl::Status NoRanksToRead() { return FailedPrecondition("the source has no ranks"); }

std::string KeyOfRank(int rank) { return StrCat("timeline/rank/", rank); }

// The job's name in a bundle shows in its warnings.
std::string KeyOfJob(const JobShards& job, const TimelineOptions& options) {
  std::string text =
      StrCat(job.one_rank_chosen ? job.ranks[0].rank : -1, " ", job.name.size(), ":", job.name);
  for (const std::string& range : options.step_ranges) StrAppend(&text, range.size(), ":", range);
  return StrCat("timeline/job/", Digest(text));
}

// Moves a lane's slices to the job's clock, and their names to `names`.
absl::StatusOr<std::vector<LaneSlice>> ViewOfLane(LaneReader& reader, int lane, int64_t start_ns,
                                                  Interval window, int level, StringPool& names) {
  ASSIGN_OR_RETURN(std::vector<LaneSlice> slices,
                   reader.View(lane, {window.start - start_ns, window.end - start_ns}, level));
  absl::flat_hash_map<int64_t, int64_t> known;
  for (LaneSlice& slice : slices) {
    slice.start += start_ns;
    slice.end += start_ns;
    const auto [entry, is_new] = known.try_emplace(slice.name);
    if (is_new) {
      ASSIGN_OR_RETURN(const std::string_view name, reader.Name(slice.name));
      entry->second = names.Intern(name);
    }
    slice.name = entry->second;
  }
  return slices;
}

absl::StatusOr<PlacedSlice> Place(LaneReader& reader, int64_t id, int rank, int64_t start_ns) {
  ASSIGN_OR_RETURN(LaneSlice slice, reader.SliceAt(id));
  ASSIGN_OR_RETURN(const std::string_view name, reader.Name(slice.name));
  slice.start += start_ns;
  slice.end += start_ns;
  return PlacedSlice{{.rank = rank, .lane = reader.LaneOf(id)}, slice, std::string(name)};
}

absl::StatusOr<SliceDetails> DescribeOnRank(LaneReader& reader, int64_t id, int rank,
                                            int64_t start_ns) {
  if (id < 0 || id >= reader.size()) return NotFound("rank %d has no slice %d", rank, id);
  SliceDetails details;
  ASSIGN_OR_RETURN(details.itself, Place(reader, id, rank, start_ns));
  if (details.itself.row.lane == 0) {
    ASSIGN_OR_RETURN(details.itself, Place(reader, details.itself.slice.link, rank, start_ns));
  }
  ASSIGN_OR_RETURN(const SliceFacts facts, reader.FactsAt(details.itself.slice.id));
  for (const auto& [text, name] :
       {std::pair(&details.kernel, facts.kernel), std::pair(&details.range, facts.range),
        std::pair(&details.operator_name, facts.operator_name),
        std::pair(&details.shapes, facts.shapes), std::pair(&details.module, facts.module),
        std::pair(&details.python, facts.python)}) {
    ASSIGN_OR_RETURN(*text, reader.Name(name));
  }
  details.dispatch = facts.dispatch;
  details.bytes = facts.bytes;
  details.launched = facts.launched;
  for (int64_t next = details.itself.slice.link;
       next != kNullInt && details.linked.size() < kMaxLinked;) {
    ASSIGN_OR_RETURN(details.linked.emplace_back(), Place(reader, next, rank, start_ns));
    ASSIGN_OR_RETURN(const SliceFacts linked, reader.FactsAt(next));
    next = linked.next_launched;
  }
  return details;
}

}  // namespace

absl::StatusOr<Timeline> Timeline::Open(const Workload& workload, const TimelineOptions& options) {
  if (workload.jobs.empty()) return NoRanksToRead();
  auto one_job = std::make_shared<Workload>();
  one_job->progress = workload.progress;
  JobShards& job = one_job->jobs.emplace_back(workload.jobs[0]);
  if (job.cache == nullptr) job.cache = std::make_shared<ScratchCache>();
  const auto scan = [one_job, options]() -> absl::StatusOr<std::string> {
    const JobShards& scanned = one_job->jobs[0];
    if (scanned.ranks.empty()) return NoRanksToRead();
    const size_t share = std::max<size_t>(1, options.bytes_kept_by_scan / scanned.ranks.size());
    return MakeJobLanes(*one_job, options.step_ranges, [&](int rank, std::string_view bytes) {
      CachedBytes::Keep(*scanned.cache, KeyOfRank(rank), bytes, share);
    });
  };
  ASSIGN_OR_RETURN(LaneReader lanes, LaneReader::Open({*job.cache, KeyOfJob(job, options), scan}));
  return Timeline(std::move(one_job), std::move(lanes));
}

std::vector<std::string> Timeline::Warnings() const {
  return {job().warnings().begin(), job().warnings().end()};
}

absl::StatusOr<int> Timeline::PlaceOf(int rank) const {
  const auto& numbers = job().numbers();
  const auto found = std::lower_bound(numbers.begin(), numbers.end(), rank);
  if (found != numbers.end() && *found == rank) return static_cast<int>(found - numbers.begin());
  return NotFound("there is no rank %d; the source has %s", rank,
                  ListRanges(std::vector<int64_t>(numbers.begin(), numbers.end())));
}

absl::StatusOr<LaneReader> Timeline::OpenRank(int rank) const {
  ASSIGN_OR_RETURN(const int place, PlaceOf(rank));
  const JobShards& shards = workload_->jobs[0];
  const auto lay_out = [&shards, rank,
                        slices = job().slices(place)]() -> absl::StatusOr<std::string> {
    const auto own = std::ranges::find(shards.ranks, rank, &RankShards::rank);
    if (own == shards.ranks.end()) return NoRanksToRead();
    ASSIGN_OR_RETURN(const Rank joined, Rank::Join(*own));
    ASSIGN_OR_RETURN(const Activity activity, Activity::Of(joined));
    RankLanes lanes =
        RankLanes::Of(joined, activity, RankCollectives::Of(shards, joined, activity));
    // A shard that has been damaged since the scan would otherwise pass for idle time.
    if (lanes.slices != slices) return DataLoss("a shard of rank %d can no longer be read", rank);
    return std::move(lanes.bytes);
  };
  return LaneReader::Open({*shards.cache, KeyOfRank(rank), lay_out});
}

absl::StatusOr<TimelineOverview> Timeline::Overview() const {
  cached::JobTimeline::Overview kept;
  if (!kept.ParseFromString(job().overview())) return DataLoss("a kept timeline is malformed");
  TimelineOverview overview = {.path_rank = job().path_rank(),
                               .steps = kept.steps(),
                               .replay_error_percent = kept.replay_error_percent(),
                               .has_calls = kept.has_calls(),
                               .under_counters = kept.under_counters()};
  for (int i = 0; i < kept.ranks_size(); ++i) {
    const cached::JobTimeline::Rank& rank = kept.ranks(i);
    overview.ranks.push_back(
        {job().numbers(i), rank.host(), job().starts(i), rank.length(), job().slices(i),
         rank.critical_ns(), static_cast<RankAlignment>(rank.alignment()),
         rank.has_tied_to() ? std::optional(rank.tied_to()) : std::nullopt, rank.clock_error_ns()});
  }
  for (const cached::JobTimeline::Part& part : kept.parts())
    overview.parts.push_back({static_cast<TimeKind>(part.kind()), part.name(), part.ns()});
  return overview;
}

absl::StatusOr<std::vector<TimelineLane>> Timeline::LanesOf(int rank) const {
  ASSIGN_OR_RETURN(const LaneReader reader, OpenRank(rank));
  std::vector<TimelineLane> all;
  for (int i = 1; i < reader.index().lanes_size(); ++i) {
    const cached::LaneIndex::Lane& lane = reader.index().lanes(i);
    all.push_back({{.rank = rank, .lane = i},
                   static_cast<LaneRole>(lane.role()),
                   lane.name(),
                   static_cast<int>(lane.depth()),
                   lane.count()});
  }
  return all;
}

absl::StatusOr<TimelineView> Timeline::View(std::span<const TimelineRow> rows, Interval window,
                                            int level) {
  using enum TimelineRow::Of;
  window = {std::clamp(window.start, -lanes::kMaxTime, lanes::kMaxTime + 1),
            std::clamp(window.end, -lanes::kMaxTime, lanes::kMaxTime)};
  level = std::min(level, LevelFor(2 * lanes::kMaxTime, 1));
  TimelineView view;
  view.rows.resize(rows.size());
  std::map<int, std::vector<size_t>> by_rank;
  for (size_t i = 0; i < rows.size(); ++i) {
    int lane = rows[i].of == kSteps ? kStepsLane : kPathLane;
    if (rows[i].of == kLane) {
      by_rank[rows[i].rank].push_back(i);
      continue;
    }
    if (rows[i].of == kPathOnRank) {
      ASSIGN_OR_RETURN(const int place, PlaceOf(rows[i].rank));
      lane = job().path_lanes(place);
    }
    if (lane == kNoLane) continue;
    ASSIGN_OR_RETURN(view.rows[i], ViewOfLane(job_lanes_, lane, 0, window, level, view.names));
  }
  // Side by side, since each may have to be made again.
  const std::vector<std::pair<int, std::vector<size_t>>> ranks(by_rank.begin(), by_rank.end());
  const auto read = [&](size_t at) -> absl::StatusOr<StringPool> {
    const int rank = ranks[at].first;
    ASSIGN_OR_RETURN(const int place, PlaceOf(rank));
    ASSIGN_OR_RETURN(LaneReader reader, OpenRank(rank));
    StringPool names;
    for (const size_t i : ranks[at].second) {
      if (rows[i].lane < 0 || rows[i].lane >= reader.index().lanes_size())
        return NotFound("rank %d has no lane %d", rank, rows[i].lane);
      ASSIGN_OR_RETURN(view.rows[i],
                       ViewOfLane(reader, rows[i].lane, job().starts(place), window, level, names));
    }
    return names;
  };
  RETURN_IF_ERROR(ParallelMap<StringPool>(ranks.size(), read, [&](size_t at, StringPool names) {
    std::vector<int64_t> in_view(names.size());
    for (size_t i = 0; i < names.size(); ++i) in_view[i] = view.names.Intern(names[i]);
    for (const size_t i : ranks[at].second) {
      for (LaneSlice& slice : view.rows[i]) slice.name = in_view[slice.name];
    }
    return absl::OkStatus();
  }));
  return view;
}

absl::StatusOr<SliceDetails> Timeline::Describe(SliceAddress address) {
  if (!address.rank) {
    if (address.id < 0 || address.id >= job_lanes_.size())
      return NotFound("the critical path has no slice %d", address.id);
    ASSIGN_OR_RETURN(PlacedSlice placed, Place(job_lanes_, address.id, 0, 0));
    const auto rank = static_cast<int>(placed.slice.rank);
    if (placed.slice.link == kNullInt) {
      using enum TimelineRow::Of;
      placed.row = {placed.row.lane == kStepsLane ? kSteps : kPathOnRank, rank};
      return SliceDetails{.itself = std::move(placed)};
    }
    address = {rank, placed.slice.link};
  }
  ASSIGN_OR_RETURN(const int place, PlaceOf(*address.rank));
  ASSIGN_OR_RETURN(LaneReader reader, OpenRank(*address.rank));
  return DescribeOnRank(reader, address.id, *address.rank, job().starts(place));
}

absl::StatusOr<std::optional<SliceAddress>> Timeline::Find(std::string_view text,
                                                           std::optional<int> rank) {
  const int searched = rank.value_or(job().path_rank());
  ASSIGN_OR_RETURN(LaneReader of_rank, OpenRank(searched));
  for (const bool whole : {true, false}) {
    const auto matches = [&](std::string_view name) {
      return !name.empty() && (whole ? name == text : ContainsIgnoringCase(name, text));
    };
    for (const bool on_rank : {rank.has_value(), !rank.has_value()}) {
      ASSIGN_OR_RETURN(const std::optional<int64_t> id,
                       (on_rank ? of_rank : job_lanes_).Find(matches));
      if (id) return SliceAddress{on_rank ? std::optional(searched) : std::nullopt, *id};
    }
  }
  return std::nullopt;
}

}  // namespace purlin
