#include "analysis/fleet/open_regressions.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "analysis/fleet/accepted_regressions.h"
#include "analysis/fleet/tracks.h"
#include "analysis/fleet/windows.h"
#include "base/statistics.h"

namespace purlin {
namespace {

// A label's changes are counted over this many runs on each side, to tell one that changes every
// time from one that changed just here. The value is judgement.
constexpr size_t kRunsAroundLabel = 10;
// Bounds a history where every kernel regressed. It is as many as the table of regressions shows.
constexpr size_t kMaxKernelsInHistory = 20;

std::vector<LabelChange> ChangedLabels(const Series& series, const SeriesRegression& regression) {
  std::set<std::string> names;
  for (const size_t run : {regression.before, regression.first}) {
    for (const pb::Property& label : series.runs[run].record->settings().labels())
      names.insert(label.name());
  }
  std::vector<LabelChange> changes;
  std::map<std::string, int> times_changed;
  for (const std::string& name : names) {
    const std::optional<std::string> before = series.label(regression.before, name);
    const std::optional<std::string> after = series.label(regression.first, name);
    if (before == after) continue;
    changes.push_back({name, before.value_or("none"), after.value_or("none")});
    for (size_t run = std::max(regression.first, kRunsAroundLabel + 1) - kRunsAroundLabel;
         run < std::min(series.runs.size(), regression.first + kRunsAroundLabel); ++run) {
      times_changed[name] += series.label(run - 1, name) != series.label(run, name) ? 1 : 0;
    }
  }
  std::ranges::stable_sort(changes, {},
                           [&](const LabelChange& each) { return times_changed[each.name]; });
  return changes;
}

// Fills in the rest of `shared` from its regressions.
void FillSharedCause(std::span<const OpenRegression* const> regressions, SharedCause& shared) {
  std::vector<double> percents;
  std::map<std::pair<std::string, std::string>, const OpenRegression*> by_series;
  for (const OpenRegression* each : regressions) {
    shared.gpu_hours_lost += each->gpu_hours_lost;
    percents.push_back(each->percent);
    by_series.try_emplace({each->series->name, each->series->team}, each);
  }
  shared.percent = Median(std::move(percents));
  const OpenRegression& example = *by_series.begin()->second;
  shared.first_slow_job = example.series->runs[example.first].record->name();
  std::map<LabelChange, size_t> counts;
  for (const auto& [key, each] : by_series) {
    shared.series.push_back(each->series);
    for (const LabelChange& label : each->labels) {
      if (counts[label]++ == 0) shared.labels.push_back(label);
    }
  }
  std::erase_if(shared.labels, [&](const LabelChange& label) {
    return 2 * counts[label] < by_series.size() || (counts[label] == 1 && by_series.size() > 1);
  });
  std::ranges::stable_sort(shared.labels, std::greater(),
                           [&](const LabelChange& label) { return counts[label]; });
}

std::vector<SharedCause> SharedCauses(std::span<const OpenRegression> regressions) {
  // By name, which settles the order of equal costs.
  std::map<std::pair<std::string_view, std::string_view>,
           std::pair<SharedCause, std::vector<const OpenRegression*>>>
      groups;
  for (const OpenRegression& each : regressions) {
    const SharedCause shared = each.with_most_kernels
                                   ? SharedCause{nullptr, RegressionCause::kMostKernels}
                                   : SharedCause{each.kernel, each.cause};
    const std::string_view cause = NameOf(shared.cause);
    auto& group =
        groups[{shared.kernel != nullptr ? std::string_view(*shared.kernel) : cause, cause}];
    group.first = shared;
    group.second.push_back(&each);
  }
  std::vector<SharedCause> causes;
  for (const auto& [key, group] : groups)
    FillSharedCause(group.second, causes.emplace_back(group.first));
  std::ranges::stable_sort(causes, std::greater(), &SharedCause::gpu_hours_lost);
  return causes;
}

}  // namespace

OpenRegressions CollectOpenRegressions(std::span<const Series> all,
                                       const OpenRegressionOptions& options) {
  OpenRegressions open;
  for (const Series& series : all) {
    const auto accepted = options.accepted.find({series.team, series.name});
    const std::vector<SeriesRegression> found = options.find(series);
    const auto acceptances = MatchAcceptances(series, found);
    for (size_t i = 0; i < found.size(); ++i) {
      const SeriesRegression& regression = found[i];
      if (accepted != options.accepted.end() &&
          series.time(regression.before) < accepted->second->settings().time())
        continue;
      auto& list = acceptances[i] != nullptr                       ? open.accepted
                   : series.time(regression.first) < options.since ? open.earlier
                                                                   : open.regressions;
      list.push_back({regression, &series, GpuHoursLost(series, regression),
                      ChangedLabels(series, regression), acceptances[i]});
    }
  }
  for (auto* list : {&open.regressions, &open.earlier, &open.accepted})
    std::ranges::stable_sort(*list, std::greater(), &OpenRegression::gpu_hours_lost);
  open.causes = SharedCauses(open.regressions);
  return open;
}

SeriesHistory HistoryOf(const Series& series, const OpenRegressions& open) {
  std::set<const std::string*> regressed;
  for (const auto* list : {&open.regressions, &open.earlier, &open.accepted}) {
    for (const OpenRegression& each : *list) {
      if (each.series == &series && regressed.size() < kMaxKernelsInHistory)
        regressed.insert(each.kernel);
    }
  }
  std::vector<size_t> runs(series.runs.size());
  std::iota(runs.begin(), runs.end(), 0);
  SeriesHistory history = {WithEqualWork(series, runs)};
  for (const KernelTrack& track : TracksOf(history.scaled, runs)) {
    for (size_t i = 0; regressed.contains(track.latest->name) && i < track.runs.size(); ++i)
      history.kernels.push_back({track.latest->name, track.runs[i], std::exp(track.logs[i])});
  }
  return history;
}

}  // namespace purlin
