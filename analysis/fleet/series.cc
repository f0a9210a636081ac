#include "analysis/fleet/series.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>

#include "analysis/compare/attribution.h"
#include "analysis/compare/change_points.h"
#include "analysis/fleet/tracks.h"
#include "analysis/fleet/windows.h"
#include "base/statistics.h"
#include "base/strings.h"

namespace purlin {
namespace {

// Finding levels takes the square of this.
constexpr size_t kMaxRuns = 400;
// For a whole series, so that a site with hundreds sees a false one rarely.
constexpr double kFalseFinding = 0.002;
constexpr double kMinChange = 0.02;
constexpr size_t kManyKernels = 8;
constexpr size_t kMinRunsForChange = 4;  // two on each side

// The positions of the runs that can be compared with one another, for each set of conditions that
// is still in use. Incomplete runs, and those before the last accepted one, are in none.
std::vector<std::vector<size_t>> ComparableRuns(const Series& series) {
  std::map<std::pair<Conditions, bool>, std::vector<size_t>> groups;
  // Incomplete runs do not age the others, or they would close a regression that nobody mended.
  std::map<std::pair<Conditions, bool>, size_t> later_runs;
  size_t complete = 0;
  for (size_t i = series.runs.size(); i-- > series.first_current;) {
    if (series.runs[i].incomplete) continue;
    const std::pair key(series.runs[i].brief->conditions, series.runs[i].brief->by_steps);
    if (later_runs.try_emplace(key, complete++).first->second >= kBaselineRuns) continue;
    std::vector<size_t>& group = groups[key];
    if (group.size() < kMaxRuns) group.push_back(i);
  }
  std::vector<std::vector<size_t>> lists;
  lists.reserve(groups.size());
  for (const auto& [key, group] : groups) lists.emplace_back(group.rbegin(), group.rend());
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
    return track.runs.size() < kMinRunsForChange || track.runs.back() < runs[runs.size() - 2];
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
                      kMinChange)) {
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
      if (!kernel.is_copy_or_fill && !std::ranges::binary_search(now, *kernel.name, {}, name))
        vanished += kernel.launches * kernel.per_launch;
    }
    double largest = half;
    for (const KernelBrief& kernel : now) {
      const KernelBrief* old = before[kernel.name];
      const double more = old == nullptr ? kernel.launches * kernel.per_launch - vanished
                                         : (kernel.launches - old->launches) * kernel.per_launch;
      // A copy or fill may only have come to be filed as a kernel.
      if (kernel.communicates || (old == nullptr && kernel.is_copy_or_fill) || more <= largest)
        continue;
      largest = more;
      regression.kernel = kernel.name;
      regression.cause = old == nullptr ? "new kernel" : "more launches";
    }
  }
}

// `found` holds what is already known of these runs. No rise is sought before position `from`.
void FindInTotal(const Series& series, std::span<const size_t> runs, size_t from,
                 std::vector<Regression>& found) {
  if (runs.size() < kMinRunsForChange) return;
  std::vector<double> logs;
  for (const size_t run : runs) logs.push_back(LogOf(series.runs[run].brief->times.elapsed()));
  Spread noise = NoiseOfSeries(logs);
  const double one = 1;
  PoolNoise({&noise, 1}, {&one, 1});
  for (const Rise& step : LastingRises(logs, noise, kFalseFinding, kMinChange)) {
    const double edge_error = std::max(UsualEdgeError(series, runs.first(step.first)),
                                       UsualEdgeError(series, runs.subspan(step.first)));
    if (runs[step.first] < from || step.after - step.before <= edge_error) continue;
    Regression regression = Begin(runs, runs[step.first]);
    regression.percent = regression.job_percent = 100 * std::expm1(step.after - step.before);
    regression.added_ns = std::exp(step.after) - std::exp(step.before);
    // The total is noisier than a kernel, and may place the same change a few runs off.
    double explained = 0;
    for (const Regression& other : found) {
      const int64_t slow_runs = runs.end() - std::ranges::lower_bound(runs, other.first);
      if (std::abs(slow_runs - regression.slow_runs) <= 4) explained += other.job_percent;
    }
    if (explained > regression.job_percent / 2 ||
        regression.job_percent - explained < 100 * kMinChange)
      continue;
    Attribute(series, runs, regression);
    found.push_back(regression);
  }
}

// Kernels are followed through windows and whole runs alike. Totals are not, since a whole run has
// a start-up, and may grow by doing more: whole runs are judged by their length, and windows by
// their rate, which starts from that of the whole runs before them.
std::vector<Regression> FindAmongWindows(const Series& series, std::vector<size_t> runs) {
  const auto is_window = [&](size_t run) { return series.runs[run].brief->by_rate(); };
  std::vector<size_t> whole;
  std::ranges::remove_copy_if(runs, std::back_inserter(whole), is_window);
  const bool whole_in_use =
      !whole.empty() &&
      static_cast<size_t>(runs.end() - std::ranges::find(runs, whole.back())) <= kBaselineRuns;
  const size_t first_window = *std::ranges::find_if(runs, is_window);
  const Series equal = WithEqualWork(series, runs);
  std::vector<Regression> found;
  const auto set_shares = [&](const Series& in, std::span<const size_t> among) {
    for (Regression& regression : found) {
      if (regression.share) continue;
      regression.share =
          regression.added_ns / Around(in, among, regression.first, true,
                                       [](const Brief& brief) { return brief.times.elapsed(); });
    }
  };
  if (runs.size() >= kMinRunsForChange) FindInKernels(equal, runs, found);
  set_shares(equal, runs);
  if (whole_in_use) FindInTotal(series, whole, 0, found);
  set_shares(series, whole);
  std::erase_if(runs, [&](size_t run) { return run > first_window && !is_window(run); });
  FindInTotal(equal, runs, first_window, found);
  set_shares(equal, runs);
  return found;
}

std::vector<Regression> FindAmong(const Series& series, const std::vector<size_t>& runs) {
  if (std::ranges::any_of(runs, [&](size_t run) { return series.runs[run].brief->by_rate(); }))
    return FindAmongWindows(series, runs);
  std::vector<Regression> found;
  FindInKernels(series, runs, found);
  FindInTotal(series, runs, 0, found);
  return found;
}

// Ranks that are usually without timings, such as those that only write files, are not lacking.
void MarkIncompleteRuns(Series& series) {
  std::map<int, std::vector<double>> untimed;  // by world size
  for (const FleetJob& run : series.runs)
    untimed[run.brief->conditions.world_size].push_back(run.brief->untimed_ranks);
  std::map<int, double> usual;
  for (auto& [world_size, counts] : untimed) usual[world_size] = Median(std::move(counts));
  for (FleetJob& run : series.runs) {
    run.incomplete = run.brief->missing_ranks > 0 || run.brief->lost_records ||
                     run.brief->untimed_ranks > usual[run.brief->conditions.world_size];
  }
}

}  // namespace

std::vector<Series> SeriesOf(std::span<const pb::JobRecord> records,
                             std::span<const FleetJob> jobs) {
  std::map<std::pair<std::string, std::string>, const pb::JobRecord*> last_accepted;
  for (const pb::JobRecord& record : records) {
    if (!record.accepted()) continue;
    if (std::optional<std::string> name = FindProperty(record.settings().labels(), kSeriesLabel))
      last_accepted[{record.team(), *std::move(name)}] = &record;
  }
  std::map<std::pair<std::string, std::string>, std::vector<FleetJob>> runs;
  for (const FleetJob& job : jobs) {
    std::optional<std::string> name = FindProperty(job.record->settings().labels(), kSeriesLabel);
    if (name && job.brief->conditions.timed)
      runs[{job.record->team(), *std::move(name)}].push_back(job);
  }
  std::vector<Series> all;
  all.reserve(runs.size());
  for (auto& [key, each] : runs) {
    Series& series = all.emplace_back(Series{key.first, key.second, std::move(each)});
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

std::vector<Regression> FindRegressions(const Series& series) {
  std::vector<Regression> found;
  for (const std::vector<size_t>& runs : ComparableRuns(series)) {
    if (runs.size() >= kMinRunsForChange)
      std::ranges::copy(FindAmong(series, runs), std::back_inserter(found));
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
      hours += run.hours() * std::min(1.0, regression.share.value_or(regression.added_ns /
                                                                     run.brief->times.elapsed()));
  }
  return hours;
}

}  // namespace purlin
