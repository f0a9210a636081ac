#include "analysis/metrics/verdict.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "analysis/roofline/advice.h"
#include "gpu/roofline.h"

namespace purlin {
namespace {

// Memory reaches about 80% of its nominal rate, so a unit past this share is the likely limit.
constexpr double kSaturatedPercent = 60;
// A rate cannot pass the hardware's nominal one, beyond the noise between passes.
constexpr double kMaxPercentOfNominal = 105;
// Idle compute units or waiting waves are the limit once they account for most of the time.
constexpr double kMostOfTheTimePercent = 50;
// Only fused multiply-adds reach more than half of the vector ALUs' peak rate.
constexpr double kMaxPercentWithoutFma = 50;
// These three keep small losses, which nearly every kernel has, out of the evidence. Their values
// are judgements: a tenth of the cycles, half as many LDS cycles again, and a quarter of the lanes.
constexpr double kMinOccupancyLimitPercent = 10;
constexpr double kMinConflictsPerAccess = 0.5;
constexpr double kMinActiveLanes = 48;

// A unit's load is the sum of one or two metrics. Of its entries, the first that was measured
// counts.
struct UnitMetrics {
  KernelLimit unit;
  std::array<std::string_view, 2> metrics;
  std::string_view head = kPercentOfPeak;
};

// clang-format off
constexpr auto kUnitMetrics = std::to_array<UnitMetrics>({
    {KernelLimit::kMemoryBandwidth, {"sol.fabric_read_bandwidth", "sol.fabric_write_bandwidth"}},
    {KernelLimit::kMemoryBandwidth, {"sol.gl2_fabric_read_bandwidth", "sol.gl2_fabric_write_bandwidth"}},
    {KernelLimit::kL2Bandwidth, {"sol.l2_bandwidth"}},
    {KernelLimit::kL2Bandwidth, {"sol.gl2_read_bandwidth"}},
    {KernelLimit::kL1Bandwidth, {"sol.vl1d_bandwidth"}},
    {KernelLimit::kL1Bandwidth, {"sol.gl0_bandwidth"}},
    {KernelLimit::kLds, {"lds_sol.lds_utilization"}, "Avg"},
    {KernelLimit::kMatrixCores, {"sol.mfma_utilization"}, "Avg"},
    {KernelLimit::kVectorAlus, {"sol.valu_utilization"}, "Avg"},
    {KernelLimit::kVectorAlus, {"sol.valu_flops"}},
    {KernelLimit::kScalarAlus, {"sol.salu_utilization"}, "Avg"},
});

// What keeps more waves from starting.
constexpr auto kOccupancyLimits = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"allocation.limit_vgprs", "vector registers"}, {"allocation.limit_sgprs", "scalar registers"},
    {"allocation.limit_lds", "LDS"}, {"allocation.limit_scratch", "scratch"}});

constexpr auto kOtherMetrics = std::to_array<std::string_view>({
    "sol.cu_utilization", "sol.wavefront_occupancy", "sol.lds_conflicts_per_access",
    "sol.valu_active_threads", "sol.wait_any", "runtime.kernel_time", "runtime.wave_cycles",
    "runtime.dependency_wait_cycles", "runtime.kernel_cycles"});
// clang-format on

using VerdictMetrics = std::map<std::string_view, MetricCatalogue::Found>;

// Those of the metrics above that the catalogue has.
VerdictMetrics FindVerdictMetrics(const MetricCatalogue& catalogue) {
  std::vector<std::string_view> names(kOtherMetrics.begin(), kOtherMetrics.end());
  for (const UnitMetrics& unit : kUnitMetrics)
    names.insert(names.end(), unit.metrics.begin(), unit.metrics.end());
  for (const auto& [metric, resource] : kOccupancyLimits) names.push_back(metric);
  VerdictMetrics metrics;
  for (const std::string_view name : names) {
    const MetricCatalogue::Found found = catalogue.Find(name);
    if (!name.empty() && found.metric != nullptr) metrics[name] = found;
  }
  return metrics;
}

// The metrics of one kernel. What is not known is NaN.
struct Readings {
  const VerdictMetrics& metrics;
  const GpuProfile& gpu;
  const MetricValues& values;
  size_t kernel;

  FormulaValue Value(std::string_view name, std::string_view head) const {
    const auto found = metrics.find(name);
    const int column = found == metrics.end() ? -1 : found->second.table->Column(head);
    return column < 0 ? FormulaValue{} : values.Of(kernel, found->second.metric->cells[column]);
  }
  double operator()(std::string_view name, std::string_view head = "Avg") const {
    return Value(name, head).value;
  }
};

// How many times longer than a launch the counters ran. Some profilers add 100 us or more, which
// makes the GPU look idle.
double CountingStretch(const Readings& read) {
  const GpuFigures& model = read.gpu.model_figures;
  const double megahertz =
      model.contains("max_sclk") ? model.at("max_sclk") : read.gpu.Figure("max_sclk");
  const double stretch =
      read("runtime.kernel_cycles") / (read("runtime.kernel_time") * megahertz / 1000);
  return std::isfinite(stretch) && stretch > 1 ? stretch : 1;
}

// Sets the verdict's loads, and the busiest of them that cannot be true.
void MeasureLoads(const Readings& read, KernelVerdict& verdict) {
  for (size_t i = 0; i < kUnitMetrics.size(); ++i) {
    const auto& [unit, metrics, head] = kUnitMetrics[i];
    if (!verdict.loads.empty() && verdict.loads.back().unit == unit) continue;
    const FormulaValue first = read.Value(metrics[0], head);
    UnitLoad load = {.unit = unit,
                     .percent = first.value + (metrics[1].empty() ? 0 : read(metrics[1], head)),
                     .estimated = first.estimated,
                     .from_second_metric = i > 0 && kUnitMetrics[i - 1].unit == unit};
    if (!std::isfinite(load.percent)) continue;
    // The nominal L2 peak of gfx90a counts 64 bytes a request where its traffic counts 128, and so
    // lies below what benchmarks reach. A peak is at least what was measured.
    if (metrics[0] == "sol.l2_bandwidth" && read.gpu.Peak("L2Bw") > read(metrics[0], "Peak")) {
      load.percent = 100 * read(metrics[0]) / read.gpu.Peak("L2Bw");
      load.of_measured_peak = true;
    }
    const bool issues_two = unit == KernelLimit::kVectorAlus && read.gpu.arch == "gfx950";
    const double max_percent = head == kPercentOfPeak && !load.of_measured_peak
                                   ? kMaxPercentOfNominal
                                   : (issues_two ? 2 : 1) * kMaxCrediblePercent;
    std::optional<UnitLoad>& impossible = verdict.impossible_load;
    if (load.percent > (impossible ? std::max(max_percent, impossible->percent) : max_percent))
      impossible = load;
    verdict.loads.push_back(load);
  }
  std::ranges::stable_sort(verdict.loads, std::greater(), &UnitLoad::percent);
}

KernelLimit LimitOf(const Readings& read, const KernelVerdict& verdict) {
  using enum KernelLimit;
  const std::vector<UnitLoad>& loads = verdict.loads;
  if (loads.empty()) return kUnknown;
  if (read.gpu.model_in_doubt || verdict.impossible_load) return kUnclear;
  if (loads.front().percent >= kSaturatedPercent) return loads.front().unit;
  for (const KernelLimit unit : {kMemoryBandwidth, kVectorAlus}) {
    if (std::ranges::count(loads, unit, &UnitLoad::unit) == 0) return kUnknown;
  }
  if (verdict.launch_ns < kShortLaunchNs) return kShortLaunches;
  if (verdict.cu_busy_percent * CountingStretch(read) < kMostOfTheTimePercent)
    return kTooLittleWork;
  if (verdict.waiting_percent > kMaxCrediblePercent) return kUnclear;
  return verdict.waiting_percent > kMostOfTheTimePercent ? kLatency : kNoSingleLimit;
}

KernelVerdict JudgeKernel(const Readings& read) {
  const double waiting = 100 * read("runtime.dependency_wait_cycles") / read("runtime.wave_cycles");
  KernelVerdict verdict = {
      .launch_ns = read("runtime.kernel_time"),
      .cu_busy_percent = read("sol.cu_utilization"),
      .waiting_percent = std::isfinite(waiting) ? waiting : read("sol.wait_any"),
      .occupancy_percent = read("sol.wavefront_occupancy", kPercentOfPeak)};
  MeasureLoads(read, verdict);
  verdict.limit = LimitOf(read, verdict);
  verdict.leaves_matrix_cores_unused =
      verdict.limit == KernelLimit::kVectorAlus && read("sol.mfma_utilization") == 0 &&
      read("sol.valu_flops", kPercentOfPeak) > kMaxPercentWithoutFma;

  const auto share_of = [&](const auto& limit) { return std::fmax(read(limit.first), 0); };
  const auto tightest = std::ranges::max(kOccupancyLimits, {}, share_of);
  if (share_of(tightest) > kMinOccupancyLimitPercent) verdict.occupancy_limit = tightest.second;
  const double conflicts = read("sol.lds_conflicts_per_access");
  if (conflicts >= kMinConflictsPerAccess) verdict.lds_conflicts_per_access = conflicts;
  const double lanes = read("sol.valu_active_threads");
  if (lanes < kMinActiveLanes) verdict.active_lanes = lanes;
  return verdict;
}

// The measures of a kernel's time, best first. Every unit's utilisation needs one of them.
const std::array<MetricCell, 2>& TimeMeasures() {
  static const std::array<MetricCell, 2> cells = {
      MetricCell{.formula = ParseFormula("SUM(End_Timestamp - Start_Timestamp)").value()},
      MetricCell{.formula = ParseFormula("SUM(GRBM_GUI_ACTIVE)").value()}};
  return cells;
}

// For each kernel, its percent of their time.
std::vector<double> PercentsOfTime(const MetricValues& values, size_t kernels) {
  std::vector<double> times(kernels);
  for (const MetricCell& measure : TimeMeasures()) {
    for (size_t i = 0; i < kernels; ++i) times[i] = std::fmax(values.Of(i, measure).value, 0);
    const double total = std::accumulate(times.begin(), times.end(), 0.0);
    if (total == 0) continue;
    for (double& time : times) time *= 100 / total;
    break;
  }
  return times;
}

}  // namespace

void WantVerdict(const MetricCatalogue& catalogue, MetricValues& values) {
  for (const auto& [name, found] : FindVerdictMetrics(catalogue)) values.Want(*found.metric);
  for (const MetricCell& measure : TimeMeasures()) values.Want(measure);
}

std::optional<JobVerdict> JudgeJob(const MetricCatalogue& catalogue, const GpuProfile& gpu,
                                   const MetricValues& values, size_t kernels) {
  const VerdictMetrics metrics = FindVerdictMetrics(catalogue);
  const std::vector<double> percents = PercentsOfTime(values, kernels);
  JobVerdict job;
  std::map<KernelLimit, size_t> costliest;  // of the kernels that were measured
  for (size_t i = 0; i < kernels; ++i) {
    const KernelVerdict& kernel = job.kernels.emplace_back(JudgeKernel({metrics, gpu, values, i}));
    auto share = std::ranges::find(job.shares, kernel.limit, &LimitShare::limit);
    if (share == job.shares.end()) share = job.shares.insert(share, {kernel.limit});
    share->percent += percents[i];
    if (kernel.loads.empty()) continue;
    size_t& known = costliest.try_emplace(kernel.limit, i).first->second;
    if (percents[i] > percents[known]) known = i;
  }
  std::ranges::stable_sort(job.shares, std::greater(), &LimitShare::percent);
  for (const LimitShare& share : job.shares) {
    if (!costliest.contains(share.limit)) continue;
    job.main_kernel = costliest[share.limit];
    return job;
  }
  return std::nullopt;
}

}  // namespace purlin
