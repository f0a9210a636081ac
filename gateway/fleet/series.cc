#include "gateway/fleet/series.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/strings.h"
#include "gateway/compare/change_points.h"
#include "gateway/compare/excuses.h"
#include "gateway/fleet/tracks.h"

namespace purlin {
namespace {

// Finding levels takes the square of this.
constexpr size_t kMostRuns = 400;
// For a whole series, so that a site with hundreds sees a false one rarely.
constexpr double kFalseFinding = 0.002;
constexpr double kLeastChange = 0.02;
constexpr size_t kManyKernels = 8;

// The positions of the runs that can be compared with one another, for each set of conditions that
// is still in use. Runs before the last accepted one are in none.
std::vector<std::vector<size_t>> ComparableRuns(const Series& series) {
  std::map<std::pair<Conditions, bool>, std::vector<size_t>> groups;
  for (size_t i = series.runs.size(); i-- > 0;) {
    std::vector<size_t>& group =
        groups[{series.runs[i].brief->conditions, series.runs[i].brief->by_steps}];
    if (group.size() < kMostRuns) group.push_back(i);
    if (series.runs[i].record->accepted()) break;
  }
  std::vector<std::vector<size_t>> lists;
  for (const auto& [key, group] : groups) {
    if (series.runs.size() - group.front() <= kBaselineRuns)
      lists.emplace_back(group.rbegin(), group.rend());
  }
  return lists;
}

// Over the few runs on one side of a change.
template <typename Figure>
double Around(const Series& series, std::span<const size_t> runs, size_t first, bool after,
              Figure figure) {
  const auto split = static_cast<size_t>(std::ranges::lower_bound(runs, first) - runs.begin());
  std::vector<double> values;
  for (size_t i = after ? split : split - std::min<size_t>(split, 5);
       i < (after ? std::min(runs.size(), split + 5) : split); ++i) {
    values.push_back(figure(*series.runs[runs[i]].brief));
  }
  return Median(std::move(values));
}

Regression Begin(std::span<const size_t> runs, size_t first) {
  const auto at = std::ranges::lower_bound(runs, first);
  return {.first = first, .before = *(at - 1), .slow_runs = runs.end() - at};
}

void FindInKernels(const Series& series, std::span<const size_t> runs,
                   std::vector<Regression>& found) {
  std::vector<KernelTrack> tracks = TracksOf(series, runs);
  // One that no longer runs has no regression to mend.
  std::erase_if(tracks, [&](const KernelTrack& track) {
    return track.runs.size() < 4 || track.runs.back() < runs[runs.size() - 2];
  });
  std::vector<Spread> noises;
  std::vector<double> launches;
  for (const KernelTrack& track : tracks) {
    noises.push_back(NoiseOfSeries(track.logs));
    launches.push_back(track.latest->samples);
  }
  PoolNoise(noises, launches);
  std::map<size_t, size_t> counts;
  const size_t begin = found.size();
  for (size_t i = 0; i < tracks.size(); ++i) {
    const KernelTrack& track = tracks[i];
    for (const Rise& step :
         LastingRises(track.logs, noises[i], kFalseFinding / static_cast<double>(tracks.size()),
                      kLeastChange)) {
      if (IsRegrouping(step.after - step.before, track.CountChangeAt(step.first))) continue;
      Regression& regression = found.emplace_back(Begin(runs, track.runs[step.first]));
      regression.kernel = track.latest->name;
      regression.cause = "slower launches";
      regression.percent = 100 * std::expm1(step.after - step.before);
      regression.added_ns = (std::exp(step.after) - std::exp(step.before)) * track.latest->launches;
      regression.job_percent = 100 * regression.added_ns /
                               Around(series, runs, regression.first, false,
                                      [](const Brief& brief) { return brief.times.elapsed(); });
      ++counts[regression.first];
    }
  }
  for (Regression& regression : std::span(found).subspan(begin)) {
    regression.with_most_kernels =
        counts[regression.first] >= std::max(kManyKernels, tracks.size() / 2);
  }
}

// Names what took most of the time that the job gained, if one thing did.
void Attribute(const Series& series, std::span<const size_t> runs, Regression& regression) {
  const auto added = [&](auto figure) {
    return Around(series, runs, regression.first, true, figure) -
           Around(series, runs, regression.first, false, figure);
  };
  const double half = added([](const Brief& brief) { return brief.times.elapsed(); }) / 2;
  regression.cause = "several kernels";
  if (added([](const Brief& brief) { return brief.times.idle; }) > half) {
    regression.cause = "idle";
  } else if (added([](const Brief& brief) { return brief.times.exposed_communication; }) > half) {
    regression.cause = "exposed communication";
  } else if (added([](const Brief& brief) { return brief.times.exposed_copy; }) > half) {
    regression.cause = "exposed copies";
  } else {
    absl::flat_hash_map<const std::string*, const KernelBrief*> before;
    for (const KernelBrief& kernel : series.runs[regression.before].brief->kernels)
      before[kernel.name] = &kernel;
    // A new kernel may only have taken the place of those that went.
    double vanished = 0;
    const std::vector<KernelBrief>& now = series.runs[regression.first].brief->kernels;
    for (const KernelBrief& kernel : series.runs[regression.before].brief->kernels) {
      const auto name = [](const KernelBrief& each) -> const std::string& { return *each.name; };
      if (!std::ranges::binary_search(now, *kernel.name, {}, name))
        vanished += kernel.launches * kernel.per_launch;
    }
    double largest = half;
    for (const KernelBrief& kernel : now) {
      const KernelBrief* old = before[kernel.name];
      const double more = old == nullptr ? kernel.launches * kernel.per_launch - vanished
                                         : (kernel.launches - old->launches) * kernel.per_launch;
      if (kernel.communicates || more <= largest) continue;
      largest = more;
      regression.kernel = kernel.name;
      regression.cause = old == nullptr ? "new kernel" : "more launches";
    }
  }
}

void FindInTotal(const Series& series, std::span<const size_t> runs,
                 std::vector<Regression>& found) {
  std::vector<double> logs;
  for (const size_t run : runs) logs.push_back(LogOf(series.runs[run].brief->times.elapsed()));
  Spread noise = NoiseOfSeries(logs);
  const double one = 1;
  PoolNoise({&noise, 1}, {&one, 1});
  for (const Rise& step : LastingRises(logs, noise, kFalseFinding, kLeastChange)) {
    Regression regression = Begin(runs, runs[step.first]);
    regression.percent = regression.job_percent = 100 * std::expm1(step.after - step.before);
    regression.added_ns = std::exp(step.after) - std::exp(step.before);
    // The total is noisier than a kernel, and may place the same change a few runs off.
    double explained = 0;
    for (const Regression& other : found) {
      const bool near = std::ranges::binary_search(runs, other.first) &&
                        std::abs(other.slow_runs - regression.slow_runs) <= 4;
      if (near) explained += other.job_percent;
    }
    if (explained > regression.job_percent / 2 ||
        regression.job_percent - explained < 100 * kLeastChange)
      continue;
    Attribute(series, runs, regression);
    found.push_back(regression);
  }
}

}  // namespace

std::vector<Series> SeriesOf(std::span<const FleetJob> jobs) {
  std::map<std::pair<std::string, std::string>, std::vector<FleetJob>> runs;
  for (const FleetJob& job : jobs) {
    std::optional<std::string> name = FindProperty(job.record->settings().labels(), kSeriesLabel);
    if (name && job.brief->conditions.timed)
      runs[{job.record->team(), *std::move(name)}].push_back(job);
  }
  std::vector<Series> all;
  all.reserve(runs.size());
  for (auto& [key, each] : runs) all.push_back({key.first, key.second, std::move(each)});
  return all;
}

std::vector<Regression> FindRegressions(const Series& series) {
  std::vector<Regression> found;
  for (const std::vector<size_t>& runs : ComparableRuns(series)) {
    if (runs.size() < 4) continue;
    FindInKernels(series, runs, found);
    FindInTotal(series, runs, found);
  }
  std::ranges::stable_sort(
      found, {}, [](const Regression& each) { return std::pair(each.first, -each.job_percent); });
  return found;
}

std::vector<std::string> ChangedLabels(const Series& series, const Regression& regression) {
  const auto value = [&](size_t run, const std::string& name) {
    return FindProperty(series.runs[run].record->settings().labels(), name);
  };
  std::set<std::string> names;
  for (const size_t run : {regression.before, regression.first}) {
    for (const pb::Property& label : series.runs[run].record->settings().labels())
      names.insert(label.name());
  }
  std::multimap<int, std::string> changes;
  for (const std::string& name : names) {
    const std::optional<std::string> before = value(regression.before, name);
    const std::optional<std::string> after = value(regression.first, name);
    if (before == after) continue;
    int often = 0;
    for (size_t run = std::max<size_t>(regression.first, 11) - 10;
         run < std::min(series.runs.size(), regression.first + 10); ++run) {
      often += value(run - 1, name) != value(run, name) ? 1 : 0;
    }
    changes.emplace(often,
                    StrCat(name, ": ", before.value_or("none"), " → ", after.value_or("none")));
  }
  std::vector<std::string> texts;
  for (auto& [often, text] : changes) texts.push_back(std::move(text));
  return texts;
}

double HoursLost(const Series& series, const Regression& regression) {
  const Brief& first = *series.runs[regression.first].brief;
  double hours = 0;
  for (const FleetJob& run : std::span(series.runs).subspan(regression.first)) {
    if (run.brief->conditions == first.conditions && run.brief->by_steps == first.by_steps)
      hours += run.hours() * std::min(1.0, regression.added_ns / run.brief->times.elapsed());
  }
  return hours;
}

}  // namespace purlin
