#include "analysis/fleet/series_status.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>

#include "analysis/fleet/windows.h"
#include "base/statistics.h"

namespace purlin {
namespace {

// Each becomes two of Prometheus' time series. Ten is as many as a chart can tell apart.
constexpr size_t kTopKernels = 10;

using Entries = std::vector<std::shared_ptr<const JobIndexEntry>>;

// Or the latest of all, if none is complete.
size_t LatestCompleteRun(const Series& series) {
  for (size_t i = series.runs.size(); i-- > 0;) {
    if (!series.runs[i].incomplete) return i;
  }
  return series.runs.size() - 1;
}

Entries BaselineBefore(const Series& series, size_t end, const JobIndexEntry& latest) {
  Entries baseline;
  size_t begin = series.first_current;
  for (size_t i = begin; i <= end; ++i) {
    if (StartsBaseline(*series.runs[i].record)) begin = i;
  }
  for (size_t i = end; i-- > begin && baseline.size() < kBaselineRuns;) {
    std::shared_ptr<const JobIndexEntry> entry = series.runs[i].entry;
    if (series.runs[i].incomplete || entry->conditions != latest.conditions ||
        entry->by_steps != latest.by_steps)
      continue;
    if (entry->by_rate() || latest.by_rate()) entry = ScaledToWork(*entry, latest);
    if (entry != nullptr) baseline.push_back(std::move(entry));
  }
  // A whole run's start-up would make it look slower than windows.
  const auto is_window = [](const auto& entry) { return entry->by_rate(); };
  if (!latest.by_rate() && !std::ranges::all_of(baseline, is_window))
    std::erase_if(baseline, is_window);
  return baseline;
}

double SecondsOf(const IndexedKernel& kernel) {
  return 1e-9 * kernel.launches * kernel.per_launch_ns;
}

}  // namespace

SeriesStatus StatusOfSeries(const Series& series, std::span<const SeriesRegression> regressions,
                            int64_t now_micros) {
  const size_t latest_run = LatestCompleteRun(series);
  const JobIndexEntry& latest = series.entry(latest_run);
  const Entries baseline =
      BaselineBefore(series, regressions.empty() ? latest_run : regressions[0].first, latest);
  const auto figure = [&](const std::function<double(const JobIndexEntry&)>& of) {
    std::vector<double> values;
    for (const auto& entry : baseline) {
      if (const double value = of(*entry); !std::isnan(value)) values.push_back(value);
    }
    return SeriesStatus::Figure{of(latest), Median(std::move(values))};
  };

  SeriesStatus status;
  status.elapsed_seconds = figure([&](const JobIndexEntry& entry) {
    // For as many steps as the latest job has, if the number of either's is up to the clock.
    const bool rescale = entry.by_steps && (entry.edges.windowed || latest.edges.windowed);
    return (rescale ? latest.elapsed_ns * (entry.times.elapsed() / latest.times.elapsed())
                    : entry.elapsed_ns) /
           1e9;
  });
  status.step_seconds = figure([](const JobIndexEntry& entry) {
    return entry.by_steps ? entry.times.elapsed() / 1e9 : kNullDouble;
  });
  status.roofline_share = figure(&JobIndexEntry::roofline_share);
  for (size_t i = 0; i < kPeakBlocks.size(); ++i)
    status.peak_shares[i] =
        figure([&](const JobIndexEntry& entry) { return entry.peak_shares[i]; });

  std::vector<IndexedKernel> top(std::min(kTopKernels, latest.kernels.size()));
  std::ranges::partial_sort_copy(latest.kernels, top, std::greater(), SecondsOf, SecondsOf);
  for (const IndexedKernel& kernel : top) status.kernels.push_back(*kernel.name);
  for (ptrdiff_t i = 0; i <= std::ssize(top); ++i) {
    status.kernel_seconds.push_back(figure([&](const JobIndexEntry& entry) {
      double total = 0;
      for (const IndexedKernel& kernel : entry.kernels) {
        if (std::ranges::find(top, kernel.name, &IndexedKernel::name) - top.begin() == i)
          total += SecondsOf(kernel);
      }
      return total;
    }));
  }

  status.exposed_communication_share = latest.times.exposed_communication / latest.times.elapsed();
  status.straggler_loss_share = latest.straggler_loss;
  for (const SeriesRegression& regression : regressions) {
    status.regression_share += regression.job_percent / 100;
    status.gpu_hours_lost += GpuHoursLost(series, regression);
  }
  for (const FleetJob& run : series.runs) {
    if (run.is_of_last_week(now_micros)) status.week_gpu_hours += run.hours();
  }
  return status;
}

}  // namespace purlin
