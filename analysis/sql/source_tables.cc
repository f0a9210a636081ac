#include "analysis/sql/source_tables.h"

#include "analysis/merge/rank_census.h"
#include "analysis/wording.h"
#include "shard/gpu_name.h"

namespace purlin {
namespace {

SqlTable RanksTable(SourceTables& source) {
  auto columns = SourceTables::KeyColumns<RankRows>();
  columns.Add("host", "Where it ran", [](RankRows& r) { return r.Text(r.rank().host); });
  columns.Add("gpu_model", "Its GPU, as its files name it",
              [](RankRows& r) { return r.Text(StatedNameOf(r.rank().gpu)); });
  columns.Add("launches", "How many kernels it launched",
              [](RankRows& r) { return r.rank().launches.size(); });
  columns.Add("kernel_ns", "The sum of their durations", [](RankRows& r) {
    if (r.rank().timing == Rank::Timing::kNone) return kNullInt;
    int64_t total = 0;
    for (const Launch& launch : r.rank().launches) {
      if (__builtin_add_overflow(total, launch.duration, &total)) return kNullInt;
    }
    return total;
  });
  columns.Add(
      "timing", "traced, or under counters, which slow kernels down; null without times",
      [](RankRows& r) {
        if (r.rank().timing == Rank::Timing::kNone) return SqlText();
        return r.Text(r.rank().timing == Rank::Timing::kTraced ? "traced" : "under counters");
      });
  columns.Add("weight", "Its job's weight in a bundle, or 1",
              [](RankRows& r) { return r.job().weight; });
  return source.OfRanks({.name = "ranks", .meaning = "A row for each rank"}, std::move(columns),
                        [](RankRows& r, const SqlRequest&) { r.rows = 1; });
}

SqlTable StepsTable(SourceTables& source) {
  const auto step = [](RankRows& r, size_t row) -> const Step& { return r.steps().steps[row]; };
  auto columns = SourceTables::KeyColumns<RankRows>();
  columns.Add("step", "N for ProfilerStep#N; other steps count from 1",
              [](RankRows& r, size_t row) { return r.NumberOfStep(static_cast<int32_t>(row)); });
  columns.Add("name", "The range that marks it",
              [=](RankRows& r, size_t row) { return r.Text(step(r, row).name); });
  columns.Add("warm_up", "1 if it is a slow first step, which analyses leave out",
              [=](RankRows& r, size_t row) { return step(r, row).warm_up; });
  columns.Add("start_ns", "When the host began it",
              [=](RankRows& r, size_t row) { return step(r, row).host.start; });
  columns.Add("host_ns", "How long the host took for it",
              [=](RankRows& r, size_t row) { return step(r, row).totals.host_ns(); });
  columns.Add("duration_ns", "From its first kernel to the next step's, as in report",
              [=](RankRows& r, size_t row) { return step(r, row).totals.timeline().elapsed_ns(); });
  return source.OfRanks(
      {.name = "steps", .meaning = "A row for each whole step of each rank", .rows_of_part = 10},
      std::move(columns), [](RankRows& r, const SqlRequest&) { r.rows = r.steps().steps.size(); });
}

}  // namespace

SourceTables::SourceTables(const Workload& workload, std::vector<std::string> step_ranges)
    : workload_(workload), step_ranges_(std::move(step_ranges)) {
  for (const JobShards& job : workload.jobs) {
    for (const RankShards& rank : job.ranks) places_.push_back({&job, &rank});
  }
}

std::vector<SqlTable> SourceTables::Tables() {
  std::vector<SqlTable> tables;
  AddLaunchTables(*this, tables);
  AddHostSpanTables(*this, tables);
  AddCounterTable(*this, tables);
  tables.push_back(StepsTable(*this));
  tables.push_back(RanksTable(*this));
  return tables;
}

SqlTable SourceTables::OfRanks(SqlTable table, LoadRank load) {
  table.parts_are_jobs = table.parts_are_ranks = true;
  table.parts.reserve(places_.size());
  for (const Place& place : places_) table.parts.push_back({place.job->name, place.rank->rank});
  table.load = [this, load = std::move(load)](
                   size_t part, const SqlRequest& request) -> absl::StatusOr<SqlBlock> {
    Place found = {places_[part].job, places_[part].rank, true};
    ASSIGN_OR_RETURN(Rank rank, Rank::Join(*found.rank));
    found.join_skips = rank.skips;
    found.world_size = rank.world_size;
    found.launches = std::ssize(rank.launches);
    found.timed = rank.timing != Rank::Timing::kNone;
    ASSIGN_OR_RETURN(SqlBlock block, load(*found.job, std::make_shared<const Rank>(std::move(rank)),
                                          request, found.doubts));
    block.reached = [this, part, found = std::move(found)] {
      // Another table may have looked further into the rank.
      const RankDoubts earlier = std::move(places_[part].doubts);
      RankDoubts& doubts = (places_[part] = found).doubts;
      if (!earlier.activity_skips.empty()) doubts.activity_skips = earlier.activity_skips;
      doubts.lacks_named_steps |= earlier.lacks_named_steps;
    };
    return block;
  };
  return table;
}

Diagnostics SourceTables::Finish() && {
  Diagnostics diagnostics;
  for (const std::string& warning : workload_.warnings) diagnostics.AddWarning(warning);
  auto place = places_.begin();
  for (const JobShards& job : workload_.jobs) {
    RankCensus census;
    int64_t without_steps = 0;
    for (; place != places_.end() && place->job == &job; ++place) {
      if (!place->reached) {
        census.AddUnread(place->rank->rank);
        continue;
      }
      for (const pb::Skip& skip : place->join_skips) diagnostics.Add(job, skip);
      for (const pb::Skip& skip : place->doubts.activity_skips) diagnostics.Add(job, skip);
      without_steps += place->doubts.lacks_named_steps ? 1 : 0;
      census.Add(place->rank->rank, place->world_size, place->launches, place->timed);
    }
    census.Warn(job, diagnostics);
    if (without_steps == 0) continue;
    diagnostics.AddWarning(StrCat(JobPrefix(job.name), "no range named '",
                                  Join(step_ranges_, "' or '"), "' marks a whole step in ",
                                  Counted(without_steps, "rank"),
                                  ", so the column step is null there"));
  }
  return diagnostics;
}

}  // namespace purlin
