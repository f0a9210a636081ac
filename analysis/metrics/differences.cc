#include "analysis/metrics/differences.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string_view>

#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {
namespace {

using OutlineMetric = pb::SourceOutline::Metric;

// These three only order the differences, and their values are judgements. A metric without a peak
// counts as one at 4% of its peak, and one outside the summaries for less than one in them.
constexpr double kWeightWithoutPeak = 0.2;
constexpr double kWeightOfDetail = 0.3;
constexpr double kWeightFromZero = 2;

// By quantity, so that a figure that several tables repeat counts once.
struct Quantities {
  std::map<std::string_view, const OutlineMetric*> metrics;
  std::vector<SourceDifferences::Metric> in_order;

  double Value(std::string_view quantity) const {
    const auto found = metrics.find(quantity);
    return found == metrics.end() ? kNullDouble : found->second->value();
  }
};

std::string_view QuantityOf(const OutlineMetric& metric) {
  return metric.quantity().empty() ? metric.name() : metric.quantity();
}

Quantities QuantitiesOf(const pb::SourceOutline::Model* model) {
  Quantities quantities;
  if (model == nullptr) return quantities;
  for (const pb::SourceOutline::MetricTable& table : model->tables()) {
    if (!table.shown() || table.per_channel()) continue;
    for (const OutlineMetric& metric : table.metrics()) {
      // The memory chart repeats other tables, rounded, and Active CUs is only a guess.
      if (std::isnan(metric.value()) || metric.name().starts_with("memchart.") ||
          metric.name().ends_with(".active_cus"))
        continue;
      if (quantities.metrics.try_emplace(QuantityOf(metric), &metric).second)
        quantities.in_order.push_back({&table, &metric});
    }
  }
  return quantities;
}

double WeightOfDifference(const OutlineMetric& a, const OutlineMetric& b) {
  const double larger = std::max(std::abs(a.value()), std::abs(b.value()));
  const double apart = larger == 0 ? 0 : std::min(std::abs(a.value() - b.value()) / larger, 1.0);
  if (apart < kMinDifferencePercent / 100) return 0;
  const double share = std::fmax(std::abs(a.percent_of_peak()), std::abs(b.percent_of_peak()));
  const double size =
      std::isfinite(share) ? std::sqrt(std::min(share, 100.0) / 100) : kWeightWithoutPeak;
  const bool in_summary = Contains(a.name(), "sol.") || a.name().starts_with("mix.");
  const bool from_zero = a.value() == 0 || b.value() == 0;
  return apart * size * (in_summary ? 1 : kWeightOfDetail) * (from_zero ? kWeightFromZero : 1);
}

// The first of the quantities that both sources have tells whether each uses the feature.
struct Feature {
  std::string_view name;
  std::array<std::string_view, 3> quantities;
};
constexpr auto kFeatures = std::to_array<Feature>({
    {"the matrix cores (MFMA)", {"mfma_instructions", "mfma_utilization"}},
    {"LDS", {"lds_instructions", "lds_bandwidth", "lds_utilization"}},
    {"scratch memory", {"scratch_allocation"}},
    {"atomics", {"vl1d_atomics", "l2_atomics"}},
    {"FP64 arithmetic", {"operations_f64", "valu_flops_f64"}},
    {"FP16 arithmetic", {"operations_f16", "valu_flops_f16"}},
});

std::vector<std::string> FeaturesOnlyOf(const Quantities& user, const Quantities& other) {
  std::vector<std::string> names;
  for (const Feature& feature : kFeatures) {
    for (const std::string_view quantity : feature.quantities) {
      if (std::isnan(user.Value(quantity) + other.Value(quantity))) continue;
      if (user.Value(quantity) > 0 && other.Value(quantity) == 0) names.emplace_back(feature.name);
      break;
    }
  }
  return names;
}

}  // namespace

SourceDifferences FindDifferences(std::span<const pb::SourceOutline::Model* const> sources) {
  std::vector<Quantities> all(sources.size());
  std::ranges::transform(sources, all.begin(), QuantitiesOf);
  SourceDifferences differences = {!all[0].in_order.empty(), all[0].in_order};
  for (const Quantities& source : all) {
    differences.hardware.push_back(
        {FeaturesOnlyOf(source, all[0]), FeaturesOnlyOf(all[0], source)});
    for (auto& [table, metric, values, weight] : differences.metrics) {
      const std::string_view quantity = QuantityOf(*metric);
      if (std::isnan(values.emplace_back(source.Value(quantity)))) continue;
      weight = std::max(weight, WeightOfDifference(*metric, *source.metrics.at(quantity)));
    }
  }
  std::erase_if(differences.metrics, [](const auto& metric) { return metric.weight == 0; });
  std::ranges::stable_sort(differences.metrics, std::greater(), &SourceDifferences::Metric::weight);
  return differences;
}

}  // namespace purlin
