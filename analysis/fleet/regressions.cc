#include "analysis/fleet/regressions.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iterator>
#include <map>

#include "analysis/compare/attribution.h"
#include "analysis/compare/change_points.h"
#include "analysis/fleet/tracks.h"
#include "analysis/fleet/windows.h"
#include "base/statistics.h"

namespace purlin {
namespace {

// The thresholds here are judgement. tests/bench/detection_bench.py measures how well they work.
//
// Finding levels takes the square of this. It is over a year of nightly runs.
constexpr size_t kMaxRuns = 400;
// The chance of a false finding in a series, once for all its kernels and once for its total. It is
// low enough that a site with hundreds of series rarely sees one.
constexpr double kFalseFinding = 0.002;
// A smaller rise is not worth a finding. It is the default of `check --max-slowdown`.
constexpr double kMinChange = 0.02;
// Fewer kernels that slow down together are named one by one, even if they are most of the job's.
constexpr size_t kManyKernels = 8;
// Noise does not misplace a rise of this many of its standard deviations.
constexpr double kSharpRise = 8;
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
    const std::pair key(series.entry(i).conditions, series.entry(i).by_steps);
    if (later_runs.try_emplace(key, complete++).first->second >= kBaselineRuns) continue;
    std::vector<size_t>& group = groups[key];
    if (group.size() < kMaxRuns) group.push_back(i);
  }
  std::vector<std::vector<size_t>> lists;
  lists.reserve(groups.size());
  for (const auto& [key, group] : groups) lists.emplace_back(group.rbegin(), group.rend());
  return lists;
}

// The median of a part of the time, or of all of it, over the few runs on one side of a change.
template <typename Part = double (RunTimes::*)() const>
double TimeAround(const Series& series, std::span<const size_t> runs, size_t first, bool after,
                  Part part = &RunTimes::elapsed) {
  const ptrdiff_t split = std::ranges::lower_bound(runs, first) - runs.begin();
  const ptrdiff_t begin = after ? split : std::max<ptrdiff_t>(0, split - kRunsAroundChange);
  const ptrdiff_t end = after ? std::min(std::ssize(runs), split + kRunsAroundChange) : split;
  std::vector<double> values;
  for (ptrdiff_t i = begin; i < end; ++i)
    values.push_back(std::invoke(part, series.entry(runs[i]).times));
  return Median(std::move(values));
}

SeriesRegression RegressionFrom(std::span<const size_t> runs, size_t first) {
  const auto at = std::ranges::lower_bound(runs, first);
  return {.first = first, .before = *(at - 1), .slow_runs = runs.end() - at};
}

void FindInKernels(const Series& series, std::span<const size_t> runs,
                   std::vector<SeriesRegression>& found) {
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
      SeriesRegression& regression =
          found.emplace_back(RegressionFrom(runs, track.runs[step.first]));
      regression.kernel = track.latest->name;
      regression.former_names = track.former_names;
      regression.percent = 100 * std::expm1(step.after - step.before);
      regression.added_ns = (std::exp(step.after) - std::exp(step.before)) * track.latest->launches;
      regression.job_percent =
          100 * regression.added_ns / TimeAround(series, runs, regression.first, false);
      ++counts[regression.first];
    }
  }
  for (SeriesRegression& regression : std::span(found).subspan(begin)) {
    regression.with_most_kernels =
        counts[regression.first] >= std::max(kManyKernels, tracks.size() / 2);
  }
}

// Names what took most of the time that the job gained, if one thing did. With `is_remainder`,
// known regressions added more time than this one holds.
void Attribute(const Series& series, std::span<const size_t> runs, bool is_remainder,
               SeriesRegression& regression) {
  using enum RegressionCause;
  const auto added = [&](auto part) {
    return TimeAround(series, runs, regression.first, true, part) -
           TimeAround(series, runs, regression.first, false, part);
  };
  const double half = (is_remainder ? regression.added_ns : added(&RunTimes::elapsed)) / 2;
  regression.cause = kSeveralKernels;
  if (added(&RunTimes::idle) > half) {
    regression.cause = kIdle;
  } else if (added(&RunTimes::exposed_communication) > half) {
    regression.cause = kExposedCommunication;
  } else if (added(&RunTimes::exposed_copy) > half) {
    regression.cause = kExposedCopies;
  } else {
    absl::flat_hash_map<const std::string*, const IndexedKernel*> before;
    for (const IndexedKernel& kernel : series.entry(regression.before).kernels)
      before[kernel.name] = &kernel;
    // A new kernel may only have taken the place of those that went.
    double vanished = 0;
    const std::vector<IndexedKernel>& now = series.entry(regression.first).kernels;
    for (const IndexedKernel& kernel : series.entry(regression.before).kernels) {
      const auto name = [](const IndexedKernel& each) -> const std::string& { return *each.name; };
      if (!kernel.is_copy_or_fill && !std::ranges::binary_search(now, *kernel.name, {}, name))
        vanished += kernel.launches * kernel.per_launch_ns;
    }
    double largest = half;
    for (const IndexedKernel& kernel : now) {
      const IndexedKernel* old = before[kernel.name];
      const double more = old == nullptr ? kernel.launches * kernel.per_launch_ns - vanished
                                         : (kernel.launches - old->launches) * kernel.per_launch_ns;
      // A copy or fill may only have come to be filed as a kernel.
      if (kernel.communicates || (old == nullptr && kernel.is_copy_or_fill) || more <= largest)
        continue;
      largest = more;
      regression.kernel = kernel.name;
      regression.cause = old == nullptr ? kNewKernel : kMoreLaunches;
    }
  }
}

// The job's total time in a list of comparable runs.
class TotalTime {
 public:
  // No rise is sought before position `from`.
  TotalTime(const Series& series, std::span<const size_t> runs, size_t from)
      : series_(series), runs_(runs), from_(from) {
    logs_.reserve(runs.size());
    for (const size_t run : runs) logs_.push_back(LogOf(series.entry(run).times.elapsed()));
    noise_ = NoiseOfSeries(logs_);
    const double one = 1;
    PoolNoise({&noise_, 1}, {&one, 1});
  }

  double noise_percent() const { return 100 * std::sqrt(noise_.variance); }

  // What is left of them without `known`: the percentages that were added from these runs on.
  std::vector<SeriesRegression> Rises(const std::map<size_t, double>& known = {}) const {
    std::vector<double> rest = logs_;
    for (const auto& [first, percent] : known) {
      for (size_t i = 0; i < runs_.size(); ++i)
        rest[i] -= runs_[i] >= first ? std::log1p(percent / 100) : 0;
    }
    const std::vector<Rise> steps = LastingRises(rest, noise_, kFalseFinding, kMinChange);
    std::vector<SeriesRegression> rises;
    for (size_t i = 0; i < steps.size(); ++i) {
      const auto [first, before, after] = steps[i];
      const double edge_error = std::max(UsualEdgeError(series_, runs_.first(first)),
                                         UsualEdgeError(series_, runs_.subspan(first)));
      if (runs_[first] < from_ || after - before <= edge_error) continue;
      SeriesRegression& rise = rises.emplace_back(RegressionFrom(runs_, runs_[first]));
      rise.percent = rise.job_percent = 100 * std::expm1(after - before);
      rise.added_ns = (std::exp(after) - std::exp(before)) * std::exp(logs_[first] - rest[first]);
      // Or it might be given the cause of its neighbour.
      const size_t begin = i > 0 ? steps[i - 1].first : 0;
      const size_t end = i + 1 < steps.size() ? steps[i + 1].first : runs_.size();
      Attribute(series_, runs_.subspan(begin, end - begin), !known.empty(), rise);
    }
    return rises;
  }

  int64_t RunsBetween(size_t one, size_t other) const {
    return std::abs(std::ranges::lower_bound(runs_, one) - std::ranges::lower_bound(runs_, other));
  }

  // The index of the rise nearest to that run, if noise may have put it so far off.
  std::optional<size_t> Nearest(std::span<const SeriesRegression> rises, size_t run) const {
    const auto distance = [&](const SeriesRegression& rise) {
      return RunsBetween(rise.first, run);
    };
    const auto nearest = std::ranges::min_element(rises, {}, distance);
    if (nearest == rises.end() || distance(*nearest) > kMaxMisplacedRuns) return std::nullopt;
    return nearest - rises.begin();
  }

 private:
  const Series& series_;
  const std::span<const size_t> runs_;
  const size_t from_;
  std::vector<double> logs_;
  Spread noise_;
};

// The known regressions that may be behind one rise of the total.
struct Explanation {
  std::vector<const SeriesRegression*> regressions;
  double percent = 0;
  bool has_total = false;  // one is the same rise, as runs of another kind show it
};

// Each known regression explains only the rise that is nearest to it.
std::vector<Explanation> ExplainRises(const TotalTime& total,
                                      std::span<const SeriesRegression> rises,
                                      std::span<const SeriesRegression> known) {
  std::vector<Explanation> explanations(rises.size());
  for (const SeriesRegression& each : known) {
    const std::optional<size_t> nearest = total.Nearest(rises, each.first);
    if (!nearest) continue;
    const SeriesRegression& rise = rises[*nearest];
    const bool is_total = each.cause != RegressionCause::kSlowerLaunches;
    // A slower kernel need not show in the total at all, as when the GPU waits for the host anyway.
    if (!is_total && rise.cause != RegressionCause::kSeveralKernels &&
        rise.percent > kSharpRise * total.noise_percent() &&
        total.RunsBetween(rise.first, each.first) > 1) {
      continue;
    }
    Explanation& explanation = explanations[*nearest];
    explanation.regressions.push_back(&each);
    explanation.percent += each.job_percent;
    explanation.has_total |= is_total;
  }
  return explanations;
}

// `found` holds what is already known of these runs. Near those regressions, rises are sought again
// without the time that they added, so that no rise hides another and no time counts twice.
void FindInTotal(const Series& series, std::span<const size_t> runs, size_t from,
                 std::vector<SeriesRegression>& found) {
  if (runs.size() < kMinRunsForChange) return;
  const TotalTime total(series, runs, from);
  const std::vector<SeriesRegression> rises = total.Rises();
  const std::vector<Explanation> explanations = ExplainRises(total, rises, found);
  std::map<size_t, double> known;
  std::vector<SeriesRegression> explained;
  for (size_t i = 0; i < rises.size(); ++i) {
    // Kernels that overlap add less to the total than to their own time.
    for (const SeriesRegression* each : explanations[i].regressions)
      known[each->first] +=
          each->job_percent * std::min(1.0, rises[i].percent / explanations[i].percent);
    if (!explanations[i].regressions.empty()) explained.push_back(rises[i]);
  }
  const auto is_near_known = [&](const SeriesRegression& rise) {
    return total.Nearest(explained, rise.first).has_value();
  };
  std::ranges::remove_copy_if(rises, std::back_inserter(found), is_near_known);
  if (known.empty()) return;
  for (const SeriesRegression& rest : total.Rises(known)) {
    const std::optional<size_t> whole = total.Nearest(rises, rest.first);
    if (!whole || !is_near_known(rises[*whole])) continue;
    // Without a cause of its own, a lesser part may be only what the known ones were underrated by.
    const Explanation& explanation = explanations[*whole];
    const bool has_cause = rest.cause != RegressionCause::kSeveralKernels && !explanation.has_total;
    if (has_cause || explanation.percent <= rises[*whole].percent / 2) found.push_back(rest);
  }
}

// Kernels are followed through windows and whole runs alike. Totals are not, since a whole run has
// a start-up, and may grow by doing more: whole runs are judged by their length, and windows by
// their rate, which starts from that of the whole runs before them.
std::vector<SeriesRegression> FindAmongWindows(const Series& series, std::vector<size_t> runs) {
  const auto is_window = [&](size_t run) { return series.entry(run).by_rate(); };
  std::vector<size_t> whole;
  std::ranges::remove_copy_if(runs, std::back_inserter(whole), is_window);
  const bool whole_in_use =
      !whole.empty() &&
      static_cast<size_t>(runs.end() - std::ranges::find(runs, whole.back())) <= kBaselineRuns;
  const size_t first_window = *std::ranges::find_if(runs, is_window);
  const Series equal = WithEqualWork(series, runs);
  std::vector<SeriesRegression> found;
  const auto set_shares = [&](const Series& in, std::span<const size_t> among) {
    for (SeriesRegression& regression : found) {
      if (regression.share) continue;
      regression.share = regression.added_ns / TimeAround(in, among, regression.first, true);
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

std::vector<SeriesRegression> FindAmong(const Series& series, const std::vector<size_t>& runs) {
  if (std::ranges::any_of(runs, [&](size_t run) { return series.entry(run).by_rate(); }))
    return FindAmongWindows(series, runs);
  std::vector<SeriesRegression> found;
  FindInKernels(series, runs, found);
  FindInTotal(series, runs, 0, found);
  return found;
}

}  // namespace

std::string_view NameOf(RegressionCause cause) {
  constexpr std::array kNames = {"slower launches",       "more launches", "new kernel",
                                 "several kernels",       "most kernels",  "idle",
                                 "exposed communication", "exposed copies"};
  return kNames[static_cast<size_t>(cause)];
}

std::vector<SeriesRegression> FindRegressions(const Series& series) {
  std::vector<SeriesRegression> found;
  for (const std::vector<size_t>& runs : ComparableRuns(series)) {
    if (runs.size() >= kMinRunsForChange)
      std::ranges::copy(FindAmong(series, runs), std::back_inserter(found));
  }
  std::ranges::stable_sort(found, {}, [](const SeriesRegression& each) {
    return std::pair(each.first, -each.job_percent);
  });
  return found;
}

double GpuHoursLost(const Series& series, const SeriesRegression& regression) {
  const JobIndexEntry& first = series.entry(regression.first);
  double hours = 0;
  for (const FleetJob& run : std::span(series.runs).subspan(regression.first)) {
    if (run.entry->conditions == first.conditions && run.entry->by_steps == first.by_steps)
      hours += run.hours() * std::min(1.0, regression.share.value_or(regression.added_ns /
                                                                     run.entry->times.elapsed()));
  }
  return hours;
}

}  // namespace purlin
