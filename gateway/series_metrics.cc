#include "gateway/series_metrics.h"

#include <algorithm>
#include <map>

#include "analysis/fleet/accepted_regressions.h"
#include "analysis/fleet/series_status.h"
#include "base/times.h"
#include "gateway/cause_metrics.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

// With up to 47 time series each, this keeps Prometheus below 25,000 for a site of any size.
constexpr size_t kMaxExportedSeries = 500;

using MetricLabel = std::pair<std::string, std::string>;

void ExportSeries(const Series& series, std::span<const SeriesRegression> regressions,
                  int64_t now_micros, std::map<std::string, ExportedMetric>& metrics) {
  const auto add = [&](const std::string& name, const std::string& help, double value,
                       const MetricLabel& more = {}) {
    auto& samples = metrics.try_emplace(name, ExportedMetric{"purlin_series_" + name, help})
                        .first->second.samples;
    samples.push_back({{{"team", series.team}, {"series", series.name}}, value});
    if (!more.first.empty()) samples.back().labels.push_back(more);
  };
  const auto add_both = [&](const std::string& name, const std::string& help,
                            const SeriesStatus::Figure& figure, const MetricLabel& more = {}) {
    add(name, help + ", in the latest job.", figure.latest, more);
    add("baseline_" + name, help + ", as the median of the baseline.", figure.baseline, more);
  };
  const SeriesStatus status = StatusOfSeries(series, regressions, now_micros);
  add("last_run_timestamp_seconds", "When the latest job ran.",
      static_cast<double>(series.time(series.runs.size() - 1)) / 1e6);
  add_both("gpu_time_seconds", "Elapsed GPU time of a mean rank", status.elapsed_seconds);
  add_both("step_time_seconds", "Time of a steady step", status.step_seconds);
  add_both("roofline_ratio", "Share of the roofline that kernels reach", status.roofline_share);
  add("exposed_communication_ratio", "Share of the latest job's time in communication alone.",
      status.exposed_communication_share);
  add("straggler_loss_ratio", "Share of the latest job's time lost to its slowest rank.",
      status.straggler_loss_share);
  for (size_t i = 0; i < kPeakBlocks.size(); ++i) {
    add_both("peak_ratio", "Share of a hardware block's peak that kernels use",
             status.peak_shares[i], {"block", kPeakBlocks[i]});
  }
  std::vector<std::string> kernels = FitKernelNames(status.kernels, 80);
  std::ranges::replace(kernels, "other", "other (a kernel)");
  kernels.emplace_back("other");
  for (size_t i = 0; i < kernels.size(); ++i) {
    add_both("kernel_time_seconds", "A kernel's time for one rank, and one step if marked",
             status.kernel_seconds[i], {"kernel", kernels[i]});
  }
  add("open_regressions", "Regressions that have neither gone away nor been accepted.",
      static_cast<double>(regressions.size()));
  add("incomplete_runs", "Runs that are not judged, since they lack ranks or kernel records.",
      static_cast<double>(std::ranges::count(series.runs, true, &FleetJob::incomplete)));
  add("regression_ratio", "What the open regressions add to a job's time.",
      status.regression_share);
  add("lost_gpu_seconds", "GPU time that the open regressions have cost.",
      3600 * status.gpu_hours_lost);
  add("week_gpu_seconds", "GPU time of the last seven days' jobs, scaled to their allocations.",
      3600 * status.week_gpu_hours);
}

}  // namespace

absl::StatusOr<std::vector<ExportedMetric>> SeriesMetrics(std::span<const pb::JobRecord> records,
                                                          JobDirectory& directory,
                                                          FleetIndex& fleet) {
  std::vector<std::string> unreadable;
  ASSIGN_OR_RETURN(const std::vector<FleetJob> jobs,
                   fleet.EntriesOf(records, directory, unreadable));
  std::vector<Series> all = SeriesOf(records, jobs);
  std::ranges::stable_sort(all, std::greater(), [](const Series& series) {
    return series.runs.back().record->settings().time();
  });
  const int64_t now_micros = NowMicros();
  const size_t exported = std::min(all.size(), kMaxExportedSeries);
  std::map<std::string, ExportedMetric> by_name;
  for (const Series& series : std::span(all).first(exported))
    ExportSeries(series, WithoutAccepted(series, fleet.RegressionsOf(series)), now_micros, by_name);
  std::vector<ExportedMetric> metrics = CauseMetrics(jobs, now_micros);
  metrics.reserve(metrics.size() + by_name.size());
  for (auto& [name, metric] : by_name) metrics.push_back(std::move(metric));
  metrics.push_back({"purlin_series_not_exported",
                     "Series beyond the most recent 500, which have no metrics.",
                     {{{}, static_cast<double>(all.size() - exported)}}});
  metrics.push_back({"purlin_jobs_unreadable",
                     "Merged jobs whose stored summary cannot be read.",
                     {{{}, static_cast<double>(unreadable.size())}}});
  return metrics;
}

}  // namespace purlin
