#include "analysis/fleet/accepted_regressions.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

namespace purlin {
namespace {

// Small rises in a row count as one regression, so an accepted creep could go on unseen. It opens
// again once it has grown by both of these. They are judgement, and well above how much the size of
// a step moves as more runs measure it.
constexpr double kReopeningPoints = 2;
constexpr double kReopeningShare = 0.25;

// The cause given to a rise of the total may change with further runs, so it does not count.
bool HasSubject(const SeriesRegression& regression, const pb::AcceptedRegression& accepted) {
  const bool of_kernel = regression.cause == RegressionCause::kSlowerLaunches;
  if (of_kernel != (accepted.cause() == NameOf(RegressionCause::kSlowerLaunches))) return false;
  const auto is_named = [&](const std::string* name) { return *name == accepted.kernel(); };
  return !of_kernel || is_named(regression.kernel) ||
         std::ranges::any_of(regression.former_names, is_named);
}

// In runs of its kind; none if the acceptance is not for this regression.
std::optional<int64_t> RunsApart(const Series& series, const SeriesRegression& regression,
                                 const pb::AcceptedRegression& accepted) {
  const Conditions& conditions = series.entry(regression.first).conditions;
  if (!HasSubject(regression, accepted) || conditions.gpu != accepted.gpu() ||
      conditions.world_size != accepted.world_size() ||
      series.time(regression.first) > accepted.latest_run_time())
    return std::nullopt;
  const auto is_earlier = [&](const FleetJob& run) {
    return std::pair(run.record->settings().time(), run.record->name()) <
           std::pair(accepted.time(), accepted.job());
  };
  const size_t place = std::ranges::partition_point(series.runs, is_earlier) - series.runs.begin();
  int64_t apart = 0;
  for (size_t i = std::min(place, regression.first); i < std::max(place, regression.first); ++i)
    apart += series.entry(i).conditions == conditions && !series.runs[i].incomplete ? 1 : 0;
  return apart <= kMaxMisplacedRuns ? std::optional(apart) : std::nullopt;
}

bool HasGrown(const SeriesRegression& regression, const pb::AcceptedRegression& accepted) {
  return regression.percent - accepted.percent() >
         std::max(kReopeningPoints, kReopeningShare * accepted.percent());
}

}  // namespace

pb::AcceptedRegression AcceptanceOf(const Series& series, const SeriesRegression& regression) {
  pb::AcceptedRegression accepted;
  accepted.set_team(series.team);
  accepted.set_series(series.name);
  accepted.set_job(series.runs[regression.first].record->name());
  accepted.set_time(series.time(regression.first));
  if (regression.kernel != nullptr) accepted.set_kernel(*regression.kernel);
  accepted.set_cause(std::string(NameOf(regression.cause)));
  accepted.set_percent(regression.percent);
  accepted.set_gpu(series.entry(regression.first).conditions.gpu);
  accepted.set_world_size(series.entry(regression.first).conditions.world_size);
  accepted.set_latest_run_time(series.time(series.runs.size() - 1));
  return accepted;
}

std::vector<const pb::AcceptedRegression*> MatchAcceptances(
    const Series& series, std::span<const SeriesRegression> regressions) {
  std::vector<const pb::AcceptedRegression*> matches(regressions.size());
  for (const pb::AcceptedRegression* accepted : series.accepted_regressions) {
    std::optional<std::pair<int64_t, size_t>> nearest;
    for (size_t i = 0; i < regressions.size(); ++i) {
      const std::optional<int64_t> apart = RunsApart(series, regressions[i], *accepted);
      if (apart && (!nearest || *apart < nearest->first)) nearest = {*apart, i};
    }
    if (nearest && !HasGrown(regressions[nearest->second], *accepted))
      matches[nearest->second] = accepted;
  }
  return matches;
}

std::vector<SeriesRegression> WithoutAccepted(const Series& series,
                                              std::vector<SeriesRegression> regressions) {
  const auto matches = MatchAcceptances(series, regressions);
  std::vector<SeriesRegression> open;
  for (size_t i = 0; i < regressions.size(); ++i) {
    if (matches[i] == nullptr) open.push_back(std::move(regressions[i]));
  }
  return open;
}

void MarkStartOfBaseline(Series series, std::span<const SeriesRegression> regressions,
                         std::span<pb::AcceptedRegression> accepted) {
  series.accepted_regressions.clear();
  for (const pb::AcceptedRegression& each : accepted) series.accepted_regressions.push_back(&each);
  const std::vector<SeriesRegression> open =
      WithoutAccepted(series, {regressions.begin(), regressions.end()});
  const auto order = [](const pb::AcceptedRegression& each) {
    return std::pair(each.time(), each.job());
  };
  pb::AcceptedRegression* start = nullptr;
  for (pb::AcceptedRegression& each : accepted) {
    each.set_starts_baseline(false);
    const bool is_clear = open.empty() || order(each) < order(AcceptanceOf(series, open[0]));
    if (is_clear && (start == nullptr || order(each) > order(*start))) start = &each;
  }
  if (start != nullptr) start->set_starts_baseline(true);
}

}  // namespace purlin
