#include "gateway/series_metrics.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "analysis/compare/noise.h"
#include "analysis/fleet/windows.h"
#include "base/statistics.h"
#include "base/times.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

constexpr size_t kMaxSeries = 500;
constexpr size_t kTopKernels = 10;
constexpr int64_t kWeekMicros = int64_t{7} * 86400 * 1'000'000;

class Exporter {
 public:
  void AddSeries(const Series& series, const std::vector<Regression>& regressions) {
    labels_ = {{"team", series.team}, {"series", series.name}};
    const size_t latest = LatestCompleteRun(series);
    latest_ = series.runs[latest].brief.get();
    ChooseBaseline(series, latest, regressions);
    const double last_run = static_cast<double>(series.runs.back().record->settings().time()) / 1e6;
    Add("last_run_timestamp_seconds", "When the latest job ran.", last_run);
    AddWithBaseline("gpu_time_seconds", "Elapsed GPU time of a mean rank", [&](const Brief& brief) {
      // For as many steps as the latest job has, if the number of either's is up to the clock.
      const bool rescale = brief.by_steps && (brief.edges.windowed || latest_->edges.windowed);
      return (rescale ? latest_->elapsed * (brief.times.elapsed() / latest_->times.elapsed())
                      : brief.elapsed) /
             1e9;
    });
    AddWithBaseline("step_time_seconds", "Time of a steady step", [](const Brief& brief) {
      return brief.by_steps ? brief.times.elapsed() / 1e9 : kNullDouble;
    });
    AddWithBaseline("roofline_ratio", "Share of the roofline that kernels reach",
                    [](const Brief& brief) { return brief.roofline_share; });
    Add("exposed_communication_ratio", "Share of the latest job's time in communication alone.",
        latest_->times.exposed_communication / latest_->times.elapsed());
    Add("straggler_loss_ratio", "Share of the latest job's time lost to its slowest rank.",
        latest_->straggler_loss);
    for (size_t block = 0; block < kBlocks.size(); ++block) {
      AddWithBaseline("peak_ratio", "Share of a hardware block's peak that kernels use",
                      [&](const Brief& brief) { return brief.peak_shares[block]; },
                      {"block", kBlocks[block]});
    }
    AddKernels();

    double added = 0;
    double lost = 0;
    for (const Regression& regression : regressions) {
      added += regression.job_percent / 100;
      lost += HoursLost(series, regression);
    }
    Add("open_regressions", "Regressions that have neither gone away nor been accepted.",
        static_cast<double>(regressions.size()));
    Add("incomplete_runs", "Runs that are not judged, since they lack ranks or kernel records.",
        static_cast<double>(std::ranges::count(series.runs, true, &FleetJob::incomplete)));
    Add("regression_ratio", "What the open regressions add to a job's time.", added);
    Add("lost_gpu_seconds", "GPU time that the open regressions have cost.", 3600 * lost);
    double week = 0;
    for (const FleetJob& run : series.runs)
      week += run.record->settings().time() > now_ - kWeekMicros ? run.hours() : 0;
    Add("week_gpu_seconds", "GPU time of the last seven days' jobs, scaled to their allocations.",
        3600 * week);
  }

  std::vector<ExportedMetric> Finish() && {
    std::vector<ExportedMetric> metrics;
    metrics.reserve(metrics_.size());
    for (auto& [name, metric] : metrics_) metrics.push_back(std::move(metric));
    return metrics;
  }

 private:
  using Label = std::pair<std::string, std::string>;

  // Or the latest of all, if none is complete.
  static size_t LatestCompleteRun(const Series& series) {
    for (size_t i = series.runs.size(); i-- > 0;) {
      if (!series.runs[i].incomplete) return i;
    }
    return series.runs.size() - 1;
  }

  // The latest comparable runs before the first open regression, or else before the latest run.
  // Where it or they are windows without steps, they are scaled to its work.
  void ChooseBaseline(const Series& series, size_t latest,
                      const std::vector<Regression>& regressions) {
    baseline_.clear();
    for (size_t i = regressions.empty() ? latest : regressions[0].first;
         i-- > series.first_current && baseline_.size() < kBaselineRuns;) {
      std::shared_ptr<const Brief> brief = series.runs[i].brief;
      if (series.runs[i].incomplete || brief->conditions != latest_->conditions ||
          brief->by_steps != latest_->by_steps)
        continue;
      if (brief->by_rate() || latest_->by_rate()) brief = ScaledToWork(*brief, *latest_);
      if (brief != nullptr) baseline_.push_back(std::move(brief));
    }
    // A whole run's start-up would make it look slower than windows.
    const auto is_window = [](const auto& brief) { return brief->by_rate(); };
    if (!latest_->by_rate() && !std::ranges::all_of(baseline_, is_window))
      std::erase_if(baseline_, is_window);
  }

  void Add(const std::string& name, const std::string& help, double value, const Label& more = {}) {
    ExportedMetric& metric =
        metrics_.try_emplace(name, ExportedMetric{"purlin_series_" + name, help}).first->second;
    ExportedMetric::Sample& sample =
        metric.samples.emplace_back(ExportedMetric::Sample{labels_, value});
    if (!more.first.empty()) sample.labels.push_back(more);
  }

  void AddWithBaseline(const std::string& name, const std::string& help,
                       const std::function<double(const Brief&)>& figure, const Label& more = {}) {
    Add(name, help + ", in the latest job.", figure(*latest_), more);
    std::vector<double> values;
    for (const auto& brief : baseline_) {
      if (const double value = figure(*brief); !std::isnan(value)) values.push_back(value);
    }
    Add("baseline_" + name, help + ", as the median of the baseline.", Median(std::move(values)),
        more);
  }

  void AddKernels() {
    const auto seconds = [](const KernelBrief& kernel) {
      return 1e-9 * kernel.launches * kernel.per_launch;
    };
    std::vector<KernelBrief> top(std::min(kTopKernels, latest_->kernels.size()));
    std::ranges::partial_sort_copy(latest_->kernels, top, std::greater(), seconds, seconds);
    std::vector<std::string> names(top.size());
    std::ranges::transform(top, names.begin(),
                           [](const KernelBrief& kernel) { return *kernel.name; });
    names = FitKernelNames(names, 80);
    std::ranges::replace(names, "other", "other (a kernel)");
    names.emplace_back("other");
    for (size_t i = 0; i < names.size(); ++i) {
      const auto figure = [&](const Brief& brief) {
        double total = 0;
        for (const KernelBrief& kernel : brief.kernels) {
          if (std::ranges::find(top, kernel.name, &KernelBrief::name) ==
              top.begin() + static_cast<ptrdiff_t>(i))
            total += seconds(kernel);
        }
        return total;
      };
      AddWithBaseline("kernel_time_seconds", "A kernel's time for one rank, and one step if marked",
                      figure, {"kernel", names[i]});
    }
  }

  const int64_t now_ = NowMicros();
  std::map<std::string, ExportedMetric> metrics_;
  std::vector<Label> labels_;
  const Brief* latest_ = nullptr;
  std::vector<std::shared_ptr<const Brief>> baseline_;
};

}  // namespace

absl::StatusOr<std::vector<ExportedMetric>> SeriesMetrics(std::span<const pb::JobRecord> records,
                                                          JobDirectory& directory,
                                                          FleetIndex& fleet) {
  std::vector<std::string> unreadable;
  ASSIGN_OR_RETURN(const std::vector<FleetJob> jobs, fleet.Briefs(records, directory, unreadable));
  std::vector<Series> all = SeriesOf(records, jobs);
  std::ranges::stable_sort(all, std::greater(), [](const Series& series) {
    return series.runs.back().record->settings().time();
  });
  Exporter exporter;
  const size_t exported = std::min(all.size(), kMaxSeries);
  for (const Series& series : std::span(all).first(exported))
    exporter.AddSeries(series, *fleet.RegressionsOf(series));
  std::vector<ExportedMetric> metrics = std::move(exporter).Finish();
  metrics.push_back({"purlin_series_not_exported",
                     "Series beyond the most recent 500, which have no metrics.",
                     {{{}, static_cast<double>(all.size() - exported)}}});
  metrics.push_back({"purlin_jobs_unreadable",
                     "Merged jobs whose stored summary cannot be read.",
                     {{{}, static_cast<double>(unreadable.size())}}});
  return metrics;
}

}  // namespace purlin
