#include "analysis/metrics/counter_metrics.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "gpu/metrics/panel_yaml.h"

namespace purlin {
namespace {

absl::StatusOr<std::vector<std::string>> ExplainedIds(const CounterMetrics& metrics,
                                                      std::vector<std::string> keys) {
  for (std::string& key : keys) {
    if (const Metric* metric = metrics.all.Find(key).metric) {
      key = metric->id;
    } else if (!metrics.all.Select({key}).ok()) {
      return NotFound(
          "--explain '%s' is not the ID, name or title of a metric of the %s; "
          "--list-available-metrics shows them",
          key, metrics.gpu.name);
    }
  }
  return keys;
}

// The blocks that were profiled, and those of the user's own, which no profiler knows of.
std::vector<std::string> ProfiledBlocks(const GpuGroup& group, const MetricCatalogue& catalogue) {
  const std::optional<std::set<std::string>>& profiled = group.profiled_blocks;
  std::vector<std::string> ids;
  if (!profiled || profiled->empty()) return ids;
  bool any_known = false;
  for (const MetricBlock& block : catalogue.blocks) {
    const bool named = profiled->contains(StrCat(block.id)) || profiled->contains(block.alias);
    any_known |= named;
    if (named || block.added_by_user) ids.push_back(StrCat(block.id));
  }
  return any_known ? ids : std::vector<std::string>();
}

absl::Status ChooseMetrics(const GpuGroup& group, const CounterOptions& options,
                           CounterMetrics& metrics) {
  ASSIGN_OR_RETURN(metrics.all,
                   LoadMetrics(group.gpu.arch, static_cast<int>(group.gpu.Figure("total_l2_chan")),
                               {group.counters.all().begin(), group.counters.all().end()}, options,
                               metrics.warnings));
  std::vector<std::string> selectors = options.blocks;
  if (!options.explain.empty()) {
    ASSIGN_OR_RETURN(selectors, ExplainedIds(metrics, options.explain));
  } else if (selectors.empty()) {
    selectors = ProfiledBlocks(group, metrics.all);
  }
  ASSIGN_OR_RETURN(metrics.chosen, metrics.all.Select(selectors));
  return absl::OkStatus();
}

}  // namespace

bool CounterMetrics::ShowsWavefronts() const {
  constexpr int kWavefrontBlock = 7;
  return std::ranges::count(chosen.blocks, kWavefrontBlock, &MetricBlock::id) > 0;
}

MetricCoverage CounterMetrics::CoverageOf(const MetricTable& table, const Metric& metric) const {
  MetricCoverage coverage;
  for (size_t i = 0; i < metric.cells.size(); ++i) {
    const FormulaValue value = job.Of(0, metric.cells[i]);
    // Peaks read no counters.
    if (std::isnan(value.value) || table.heads[i].starts_with("Peak")) continue;
    coverage.estimated |= value.estimated;
    coverage.passes_disagree |= value.clamped;
    coverage.percent =
        std::fmin(coverage.percent, 100.0 * value.measured_launches / job.launches(0));
  }
  return coverage;
}

MetricSpread CounterMetrics::SpreadOf(const MetricTable& table, const Metric& metric) const {
  const MetricCell& cell = metric.cells[table.MainColumn()];
  const RankExtremes range = per_rank.ExtremesOf(cell);
  const double whole = std::abs(job.Of(0, cell).value);
  return {range, range.high == range.low ? 0 : 100 * (range.high - range.low) / whole};
}

std::vector<MetricCatalogue::Found> CounterMetrics::WidestSpreads(bool headlines_only) const {
  std::vector<MetricCatalogue::Found> widest;
  std::set<std::string> seen;
  chosen.ForEachMetric([&](const MetricBlock& block, const auto& table, const Metric& metric) {
    if (headlines_only && block.alias != "sol" && metric.unit != "ns") return;
    if (SpreadOf(table, metric).percent > 0 && seen.insert(metric.quantity).second)
      widest.push_back({&table, &metric});
  });
  // A spread around a value of 0 has no size, and comes last.
  std::ranges::stable_sort(widest, std::greater(), [&](const MetricCatalogue::Found& found) {
    const double percent = SpreadOf(*found.table, *found.metric).percent;
    return std::isfinite(percent) ? percent : 0;
  });
  return widest;
}

double CounterMetrics::PercentOfPeak(const MetricTable& table, const Metric& metric) const {
  const auto value_at = [&](int column) {
    return column < 0 ? kNullDouble : job.Of(0, metric.cells[column]).value;
  };
  const double value = value_at(static_cast<int>(table.MainColumn()));
  // Users' panels have the older spellings.
  const std::string unit = table.Column("Unit") < 0 ? "" : metric.unit;
  if (unit == "Percent" || unit == "%" || EqualsIgnoringCase(unit, "pct")) return value;
  const double stated = value_at(table.Column(kPercentOfPeak));
  return std::isnan(stated) ? 100 * value / value_at(table.Column(kEmpiricalPeak)) : stated;
}

absl::StatusOr<MetricCatalogue> LoadMetrics(const std::string& arch, int l2_channels,
                                            const std::vector<std::string>& measured_counters,
                                            const CounterOptions& options,
                                            std::vector<std::string>& warnings) {
  const MetricOptions gpu = {arch, l2_channels, options.normalisation};
  ASSIGN_OR_RETURN(MetricCatalogue catalogue, BuiltInMetrics(gpu));
  if (options.has_panels) {
    ASSIGN_OR_RETURN(warnings, AddPanels(options.panels, gpu, measured_counters, catalogue));
  }
  return catalogue;
}

absl::StatusOr<std::shared_ptr<CounterMetrics>> MeasureCounterMetrics(
    const GpuGroup& group, const LaunchChoice& choice, const CounterOptions& options) {
  const auto result = std::make_shared<CounterMetrics>();
  CounterMetrics& metrics = *result;
  GroupLaunches launches(group, choice);
  metrics.gpu = group.gpu;
  metrics.kernels = launches.kernels();
  for (const PlacedRank& rank : group.ranks)
    metrics.ranks.push_back({rank.job->name, rank.shards->rank});
  RETURN_IF_ERROR(ChooseMetrics(group, options, metrics));
  std::ranges::copy(group.gpu.warnings, std::back_inserter(metrics.warnings));

  const bool only_explains = !options.explain.empty();
  metrics.per_kernel = launches.ValuesByKernel();
  if (only_explains) metrics.per_rank.KeepEachRank();
  metrics.chosen.ForEachMetric([&](auto&, const MetricTable& table, const Metric& metric) {
    metrics.job.Want(metric);
    if (options.per_kernel) metrics.per_kernel.Want(metric);
    if (group.ranks.size() > 1 && metric.channel < 0)
      metrics.per_rank.Want(metric.cells[table.MainColumn()]);
  });
  // The verdict follows the model where sysinfo.csv contradicts it, and so has values of its own.
  MetricValues judged = launches.ValuesByKernel();
  judged.OverrideVariables(group.gpu.model_figures);
  if (!only_explains) WantVerdict(metrics.all, judged);
  const bool has_roofline = !only_explains && FindRooflineBlock(metrics.chosen) != nullptr;
  const MetricBlock* roofline = FindRooflineBlock(metrics.all);
  if (has_roofline && options.roofline.points == CounterRooflineOptions::Points::kKernels)
    metrics.per_kernel.Want(*roofline);
  RETURN_IF_ERROR(
      launches.Evaluate({&metrics.job, &metrics.per_kernel, &metrics.per_rank, &judged}));

  if (!only_explains) {
    metrics.verdict = JudgeJob(metrics.all, group.gpu, judged, metrics.kernels.size());
    ASSIGN_OR_RETURN(metrics.engines, MeasureEngineBalance(launches, metrics.ShowsWavefronts()));
  }
  if (has_roofline) {
    ASSIGN_OR_RETURN(
        metrics.roofline,
        MeasureCounterRoofline(launches, *roofline, metrics.per_kernel, options.roofline));
  }
  if (only_explains || options.explain_all) {
    ASSIGN_OR_RETURN(metrics.counter_sources,
                     FindCounterSources(launches, metrics.chosen.Counters()));
  }
  return result;
}

}  // namespace purlin
