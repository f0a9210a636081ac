#include "analysis/fleet/series.h"

#include <algorithm>
#include <utility>

#include "base/statistics.h"
#include "proto/sampled_ranks.h"

namespace purlin {
namespace {

// Ranks that are usually without timings, such as those that only write files, are not lacking.
void MarkIncompleteRuns(Series& series) {
  std::map<int, std::vector<double>> untimed;  // by world size
  for (const FleetJob& run : series.runs)
    untimed[run.entry->conditions.world_size].push_back(run.entry->untimed_ranks);
  std::map<int, double> usual;
  for (auto& [world_size, counts] : untimed) usual[world_size] = Median(std::move(counts));
  for (FleetJob& run : series.runs) {
    const int left_out = RanksLeftOut(run.record->settings(), run.entry->conditions.world_size);
    run.incomplete = run.entry->missing_ranks > left_out || run.entry->lost_records ||
                     run.entry->untimed_ranks > usual[run.entry->conditions.world_size];
  }
}

}  // namespace

bool StartsBaseline(const pb::JobRecord& job) {
  return job.accepted() ||
         std::ranges::any_of(job.accepted_regressions(), &pb::AcceptedRegression::starts_baseline);
}

AcceptedJobs LastAcceptedJobs(std::span<const pb::JobRecord> records) {
  AcceptedJobs last_accepted;
  for (const pb::JobRecord& record : records) {
    if (!record.accepted()) continue;
    if (std::optional<std::string> name = FindProperty(record.settings().labels(), kSeriesLabel))
      last_accepted[{record.team(), *std::move(name)}] = &record;
  }
  return last_accepted;
}

std::vector<Series> SeriesOf(std::span<const pb::JobRecord> records,
                             std::span<const FleetJob> jobs) {
  const AcceptedJobs last_accepted = LastAcceptedJobs(records);
  std::map<std::pair<std::string, std::string>, std::vector<FleetJob>> runs;
  for (const FleetJob& job : jobs) {
    std::optional<std::string> name = FindProperty(job.record->settings().labels(), kSeriesLabel);
    if (name && job.entry->conditions.timed)
      runs[{job.record->team(), *std::move(name)}].push_back(job);
  }
  std::map<std::pair<std::string, std::string>, std::vector<const pb::AcceptedRegression*>> singly;
  for (const pb::JobRecord& record : records) {
    for (const pb::AcceptedRegression& each : record.accepted_regressions())
      singly[{each.team(), each.series()}].push_back(&each);
  }
  std::vector<Series> all;
  all.reserve(runs.size());
  for (auto& [key, each] : runs) {
    Series& series = all.emplace_back(Series{key.first, key.second, std::move(each)});
    series.accepted_regressions = std::move(singly[key]);
    const auto accepted = last_accepted.find(key);
    for (size_t i = 0; i < series.runs.size(); ++i) {
      const pb::JobRecord* record = series.runs[i].record;
      if (record->before_acceptance() ||
          (accepted != last_accepted.end() && record < accepted->second))
        series.first_current = i + 1;
    }
    MarkIncompleteRuns(series);
  }
  return all;
}

}  // namespace purlin
