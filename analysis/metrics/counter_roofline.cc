#include "analysis/metrics/counter_roofline.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "gpu/roof.h"
#include "gpu/roofline.h"

namespace purlin {
namespace {

// Each dispatch is evaluated apart, so their number bounds the memory. The value is a judgement.
constexpr int64_t kMaxDispatchPoints = 10'000;

struct Level {
  std::string_view name;  // as --mem-level has it
  std::string_view peak;
  std::string_view intensity;
  std::string_view bandwidth;
};
constexpr auto kLevels =
    std::to_array<Level>({{"HBM", "HBMBw", "intensity_hbm", "roof_hbm_bandwidth"},
                          {"L2", "L2Bw", "intensity_l2", "roof_l2_bandwidth"},
                          {"vL1D", "L1Bw", "intensity_l1", "roof_l1_bandwidth"},
                          {"L0", "L0Bw", "intensity_l0", ""},
                          {"LDS", "LDSBw", "intensity_lds", "lds_bandwidth"}});

using BlockPoint = CounterRoofline::Point;

// The longest launches, each as a group of `values`.
absl::StatusOr<std::vector<BlockPoint>> EvaluateDispatches(GroupLaunches& launches,
                                                           const MetricBlock& block, size_t count,
                                                           MetricValues& values) {
  std::map<std::string_view, int64_t> indexes;
  for (const PickedKernel& kernel : launches.kernels()) indexes[kernel.name] = kernel.index;
  using Place = std::tuple<int64_t, size_t, size_t>;  // minus the duration, rank, launch
  std::map<Place, BlockPoint> longest;
  RETURN_IF_ERROR(
      launches.ForEachRank([&](size_t index, const Rank& rank, const std::vector<int32_t>& shapes) {
        for (size_t i = 0; i < shapes.size(); ++i) {
          const Launch& launch = rank.launches[i];
          const Place place = {-launch.duration, index, i};
          if (shapes[i] == kLeftOut || (longest.size() == count && place > longest.rbegin()->first))
            continue;
          const std::string& kernel = rank.KernelOf(launch);
          longest[place] = {indexes[kernel], kernel, index, launch.id};
          if (longest.size() > count) longest.erase(std::prev(longest.end()));
        }
        return absl::OkStatus();
      }));
  std::vector<BlockPoint> points;
  std::vector<int32_t> groups;
  LaunchNumbering::Singled singled;
  for (const auto& [place, point] : longest) {
    groups.push_back(static_cast<int32_t>(points.size()));
    points.push_back(point);
    const PlacedRank& rank = launches.group().ranks[std::get<1>(place)];
    singled[{rank.job->name, rank.shards->rank}][std::get<2>(place)] = groups.back();
  }
  values = MetricValues(FormulaQuery::Grouping::kShapes, groups);
  values.Want(block);
  RETURN_IF_ERROR(launches.EvaluateSingled({&values}, std::move(singled)));
  return points;
}

const CounterRoofline::Rate* FindRate(const BlockPoint& point, std::string_view quantity) {
  const auto found = std::ranges::find_if(
      point.rates, [&](const auto& rate) { return rate.metric->quantity == quantity; });
  return found == point.rates.end() ? nullptr : &*found;
}

// Sets the figures that follow from the point's rates.
void PlacePoint(const GpuProfile& gpu, const std::vector<Level>& levels, BlockPoint& point,
                CounterRoofline& roofline) {
  const auto value_of = [&](std::string_view quantity) {
    const CounterRoofline::Rate* rate = FindRate(point, quantity);
    return rate == nullptr ? kNullDouble : rate->value;
  };
  const auto is_precision = [](const CounterRoofline::Rate& rate) {
    return rate.metric->unit == "GFLOP/s" && rate.metric->quantity != "total_flops";
  };
  // The total is null if one precision was not counted, as F8 is not in older workloads. The point
  // then rests on the others.
  point.gflops_per_s = value_of("total_flops");
  const bool has_total = !std::isnan(point.gflops_per_s);
  if (!has_total && !std::isnan(value_of("valu_flops_f32"))) {
    point.gflops_per_s = 0;
    for (const CounterRoofline::Rate& rate : point.rates) {
      if (!is_precision(rate)) continue;
      if (std::isnan(rate.value)) {
        roofline.not_counted.insert(rate.metric->title);
      } else {
        point.gflops_per_s += rate.value;
      }
    }
  }
  for (const Level& level : levels) {
    const double intensity =
        has_total ? value_of(level.intensity) : point.gflops_per_s / value_of(level.bandwidth);
    point.flops_per_byte.push_back(std::isfinite(intensity) ? intensity : kNullDouble);
  }
  std::vector<ResourceLoad> loads;
  for (const CounterRoofline::Rate& rate : point.rates) {
    const bool is_main_work = is_precision(rate) && 2 * rate.value > point.gflops_per_s;
    if (is_main_work && std::isnan(rate.peak) && !gpu.peaks.empty())
      roofline.without_peak.insert(rate.metric->title);
    loads.push_back({100 * rate.value, rate.peak});
  }
  if (const BindingRoof roof = FindBindingRoof(loads); roof.limiter) {
    point.nearest = point.rates[*roof.limiter].metric;
    point.nearest_percent = roof.time;
    point.impossible = roof.time > kMaxCrediblePercent;
  }
}

// FP32, and the precision that the point works in most, so that it does not float above every roof.
std::vector<std::string> UsualTypes(const BlockPoint& point) {
  constexpr std::string_view kMark = "_flops_";
  std::string type = "FP32";
  double most = 0;
  for (const auto& [metric, value, peak] : point.rates) {
    const size_t mark = metric->quantity.find(kMark);
    if (mark == std::string::npos || std::isnan(value + peak) || value <= most) continue;
    most = value;
    const std::string precision = Upper(metric->quantity.substr(mark + kMark.size()));
    type = precision == "F6F4"   ? "FP4"
           : precision == "BF16" ? precision
                                 : "FP" + precision.substr(1);
  }
  return type == "FP32" ? std::vector{type} : std::vector<std::string>{"FP32", type};
}

void AddCeilings(const GpuProfile& gpu, const std::string& type, CounterRoofline& roofline) {
  const std::string rate = type.starts_with('I') ? "Ops" : "Flops";
  const std::string matrix_type = type.starts_with("FP") ? StrCat("F", type.substr(2)) : type;
  const size_t before = roofline.ceilings.size();
  const auto add = [&](std::string_view unit, double peak) {
    if (peak > 0) roofline.ceilings.push_back({StrCat(unit, " ", type), peak});
  };
  add("VALU", gpu.Peak(StrCat(type, rate)));
  for (const char* unit : {"MFMA", "WMMA"}) {
    double peak = gpu.Peak(StrCat(unit, matrix_type, rate));
    if (std::isnan(peak) && (type == "FP4" || type == "FP6"))
      peak = gpu.Peak(StrCat(unit, "F6F4Flops"));
    add(unit, peak);
  }
  if (roofline.ceilings.size() == before) roofline.types_without_ceiling.push_back(type);
}

}  // namespace

const MetricBlock* FindRooflineBlock(const MetricCatalogue& catalogue) {
  const auto found = std::ranges::find_if(catalogue.blocks, [](const MetricBlock& block) {
    return std::ranges::count(block.tables, MetricTable::Chart::kRoofline, &MetricTable::chart) > 0;
  });
  return found == catalogue.blocks.end() ? nullptr : &*found;
}

absl::StatusOr<CounterRoofline> MeasureCounterRoofline(GroupLaunches& launches,
                                                       const MetricBlock& block,
                                                       const MetricValues& per_kernel,
                                                       const CounterRooflineOptions& options) {
  CounterRoofline roofline;
  MetricValues per_dispatch;
  const bool by_dispatch = options.points == CounterRooflineOptions::Points::kDispatches;
  if (by_dispatch) {
    const int64_t count = std::clamp<int64_t>(options.max_dispatches, 1, kMaxDispatchPoints);
    ASSIGN_OR_RETURN(roofline.points, EvaluateDispatches(launches, block, count, per_dispatch));
  } else {
    for (const PickedKernel& kernel : launches.kernels())
      roofline.points.push_back({kernel.index, kernel.name});
  }
  if (roofline.points.empty()) return roofline;

  const MetricValues& values = by_dispatch ? per_dispatch : per_kernel;
  for (size_t i = 0; i < roofline.points.size(); ++i) {
    for (const MetricTable& table : block.tables) {
      const int peak = table.Column(kEmpiricalPeak);
      for (const Metric& metric : table.metrics) {
        roofline.points[i].rates.push_back(
            {&metric, values.Of(i, metric.cells[table.MainColumn()]).value,
             peak < 0 ? kNullDouble : values.Of(i, metric.cells[peak]).value});
      }
    }
  }
  const GpuProfile& gpu = launches.group().gpu;
  const auto is_named = [&](std::string_view name) {
    return options.levels.empty() || std::ranges::count(options.levels, name) > 0;
  };
  std::vector<Level> levels;
  for (const Level& level : kLevels) {
    if (!is_named(level.name) && !is_named("ALL")) continue;
    if (FindRate(roofline.points.front(), level.intensity) == nullptr) continue;
    levels.push_back(level);
    roofline.bandwidths.push_back({std::string(level.name), gpu.Peak(level.peak)});
  }
  for (BlockPoint& point : roofline.points) PlacePoint(gpu, levels, point, roofline);
  for (const std::string& type :
       options.data_types.empty() ? UsualTypes(roofline.points.front()) : options.data_types) {
    AddCeilings(gpu, type, roofline);
  }
  return roofline;
}

}  // namespace purlin
