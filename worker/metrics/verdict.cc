#include "worker/metrics/verdict.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "gpu/kernel_names.h"
#include "worker/roofline/advice.h"

namespace purlin {
namespace {

// Memory reaches about 80% of its nominal rate, so a unit past this share is the likely limit.
constexpr double kSaturated = 60;
constexpr double kImpossible = 105;
constexpr size_t kKernelsJudged = 3;

// A part of the GPU that can be the limit. Its share is the sum of one or two metrics. Of the
// entries with one name, the first that was measured counts.
struct Unit {
  std::string_view name;
  std::array<std::string_view, 2> metrics;
  std::string_view head;
  std::string_view next;
};

// clang-format off
constexpr auto kUnits = std::to_array<Unit>({
    {"memory bandwidth", {"sol.fabric_read_bandwidth", "sol.fabric_write_bandwidth"}, kPercentOfPeak,
     "Move fewer bytes or reuse them more; -b l2 shows the hit rate and where the traffic goes."},
    {"memory bandwidth", {"sol.gl2_fabric_read_bandwidth", "sol.gl2_fabric_write_bandwidth"},
     kPercentOfPeak, "Move fewer bytes or reuse them more; -b gl2 gcea show the traffic."},
    {"L2 bandwidth", {"sol.l2_bandwidth"}, kPercentOfPeak,
     "Reuse data in LDS or registers; -b vl1d l2_per_channel show L1 misses and uneven channels."},
    {"L2 bandwidth", {"sol.gl2_read_bandwidth"}, kPercentOfPeak,
     "Reuse data in LDS or registers; -b gl1 gl2 show what misses."},
    {"L1 bandwidth", {"sol.vl1d_bandwidth"}, kPercentOfPeak,
     "Use wider, coalesced accesses; -b vl1d tatd show coalescing and stalls."},
    {"L1 bandwidth", {"sol.gl0_bandwidth"}, kPercentOfPeak,
     "Use wider, coalesced accesses; -b gl0 shows requests and stalls."},
    {"LDS", {"lds_sol.lds_utilization"}, "Avg", "-b lds shows bank conflicts and the bandwidth used."},
    {"matrix cores", {"sol.mfma_utilization"}, "Avg",
     "Only fewer or narrower operations will help; -b cu_ins roof show the precisions in use."},
    {"vector ALUs", {"sol.valu_utilization"}, "Avg",
     "-b cu_ins cu_pipe show which instructions run, and how many lanes take part."},
    {"vector ALUs", {"sol.valu_flops"}, kPercentOfPeak, "-b wgp shows which instructions run."},
    {"scalar ALUs", {"sol.salu_utilization"}, "Avg",
     "-b cu_ins shows the share of scalar work and branches."},
});

// What keeps more waves from starting.
constexpr auto kOccupancyLimits = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"allocation.limit_vgprs", "vector registers"}, {"allocation.limit_sgprs", "scalar registers"},
    {"allocation.limit_lds", "LDS"}, {"allocation.limit_scratch", "scratch"}});

constexpr auto kSigns = std::to_array<std::string_view>({
    "sol.cu_utilization", "sol.wavefront_occupancy", "sol.lds_conflicts_per_access",
    "sol.valu_active_threads", "sol.wait_any", "runtime.kernel_time", "runtime.wave_cycles",
    "runtime.dependency_wait_cycles"});
// clang-format on

// The metrics of the whole selection, or of one kernel. What is not known is NaN.
class Readings {
 public:
  Readings(const MetricCatalogue& catalogue, const MetricValues& values, size_t group)
      : catalogue_(catalogue), values_(values), group_(group) {}

  FormulaValue Value(std::string_view name, std::string_view head = "Avg") const {
    const MetricCatalogue::Found found = catalogue_.Find(name);
    const int column = found.metric == nullptr ? -1 : found.table->Column(head);
    return column < 0 ? FormulaValue{} : values_.Of(group_, found.metric->cells[column]);
  }
  double operator()(std::string_view name, std::string_view head = "Avg") const {
    return Value(name, head).value;
  }
  double Waiting() const {
    const double share =
        100 * (*this)("runtime.dependency_wait_cycles") / (*this)("runtime.wave_cycles");
    return std::isfinite(share) ? share : (*this)("sol.wait_any");
  }

 private:
  const MetricCatalogue& catalogue_;
  const MetricValues& values_;
  size_t group_;
};

struct Load {
  const Unit* unit;
  double share;
  bool estimated;
};

// The busiest first.
std::vector<Load> LoadsOf(const Readings& readings) {
  std::vector<Load> loads;
  for (const Unit& unit : kUnits) {
    if (!loads.empty() && loads.back().unit->name == unit.name) continue;
    const FormulaValue first = readings.Value(unit.metrics[0], unit.head);
    const double share =
        first.value + (unit.metrics[1].empty() ? 0 : readings(unit.metrics[1], unit.head));
    if (std::isfinite(share)) loads.push_back({&unit, share, first.estimated});
  }
  std::ranges::stable_sort(loads, std::greater(), &Load::share);
  return loads;
}

std::string Percent(double share) { return absl::StrFormat("%.*f%%", share < 10 ? 1 : 0, share); }

struct Finding {
  std::string bottleneck;
  std::string next;
};

Finding Judge(const Readings& readings, const std::vector<Load>& loads) {
  const Load& top = loads.front();
  const std::string busiest = StrCat(top.unit->name, ", at ", Percent(top.share), " of peak");
  if (top.share > kImpossible && top.unit->head == kPercentOfPeak) {
    return {StrCat("Unclear: ", busiest, ", which cannot be."),
            "Check table 1.1 against the GPU (--specs-correction mends it), or profile again."};
  }
  if (top.share >= kSaturated)
    return {StrCat("The limit is ", busiest, "."), std::string(top.unit->next)};
  const auto measured = [&](std::string_view name) {
    return std::ranges::any_of(loads, [&](const Load& load) { return load.unit->name == name; });
  };
  if (!measured("memory bandwidth") || !measured("vector ALUs")) {
    return {StrCat("Not known. Of the units that were measured, the busiest is ", busiest, "."),
            "A verdict needs the counters of block 2, timing, and the GPU's clocks."};
  }
  if (const double time = readings("runtime.kernel_time"); time < kShortLaunchNs) {
    return {StrCat("Launches of ", HumanDuration(time), " are too short to keep any unit busy."),
            "Give each launch more work, or fuse kernels; -b wavefront shows their sizes."};
  }
  if (const double used = readings("sol.cu_utilization"); used < 50) {
    return {StrCat("Too little work at once: the CUs have waves for only ", Percent(used),
                   " of the time."),
            "Launch more or more even workgroups; -b wavefront spi show their sizes."};
  }
  if (const double waiting = readings.Waiting(); waiting > 50) {
    return {StrCat("Latency: no unit is near its peak, and waves wait for data ", Percent(waiting),
                   " of the time."),
            "Keep more waves or more loads in flight; -b spi memchart show what limits them."};
  }
  return {StrCat("No single limit; the busiest is ", busiest, "."),
          "-b sol memchart show how the work is spread."};
}

std::string Evidence(const Readings& readings, const std::vector<Load>& loads) {
  std::vector<std::string> shares;
  for (const Load& load : std::span(loads).first(std::min<size_t>(loads.size(), 4))) {
    shares.push_back(
        StrCat(load.unit->name, " ", Percent(load.share), load.estimated ? " (estimated)" : ""));
  }
  std::string text = StrCat("Of their peaks: ", Join(shares, ", "), ".");
  if (const double occupancy = readings("sol.wavefront_occupancy", kPercentOfPeak);
      occupancy >= 0) {
    StrAppend(&text, " Occupancy is ", Percent(occupancy));
    for (const auto& [metric, resource] : kOccupancyLimits) {
      if (readings(metric) > 10) {
        StrAppend(&text, ", held back by ", resource);
        break;
      }
    }
    text += ".";
  }
  if (const double conflicts = readings("sol.lds_conflicts_per_access"); conflicts >= 0.5) {
    absl::StrAppendFormat(&text, " Bank conflicts cost LDS %.1f cycles for each useful one.",
                          conflicts);
  }
  if (const double lanes = readings("sol.valu_active_threads"); lanes < 48) {
    absl::StrAppendFormat(&text, " Only %.0f of 64 lanes take part in a vector instruction.",
                          lanes);
  }
  return text;
}

}  // namespace

void WantVerdict(MetricRun& run) {
  std::vector<std::string_view> names(kSigns.begin(), kSigns.end());
  for (const Unit& unit : kUnits)
    names.insert(names.end(), unit.metrics.begin(), unit.metrics.end());
  for (const auto& [metric, resource] : kOccupancyLimits) names.push_back(metric);
  for (const std::string_view name : names) {
    const Metric* metric = name.empty() ? nullptr : run.all.Find(name).metric;
    if (metric == nullptr) continue;
    run.job.Want(*metric);
    if (run.kernels.size() > 1) run.per_kernel.Want(*metric);
  }
}

void AddVerdict(const MetricRun& run, Report& report) {
  const Readings readings(run.all, run.job, 0);
  const std::vector<Load> loads = LoadsOf(readings);
  if (loads.empty()) return;
  Table& table = run.AddTable(report, "verdict", "Verdict", {{"Topic"}, {"Text", Style::kProse}});
  table.view = "labelled";
  const Finding finding = Judge(readings, loads);
  table.rows = {{"Bottleneck", finding.bottleneck}, {"Evidence", Evidence(readings, loads)}};
  if (run.kernels.size() == 1) {
    table.rows.push_back({"Next", finding.next});
    return;
  }
  for (size_t i = 0; i < std::min(run.kernels.size(), kKernelsJudged); ++i) {
    const Readings own(run.all, run.per_kernel, i);
    const std::vector<Load> own_loads = LoadsOf(own);
    const PickedKernel& kernel = *run.kernels[i];
    if (own_loads.empty() || (i > 0 && kernel.percent < 5)) continue;
    const std::string name = FitKernelNames(std::array{ShortKernelName(kernel.name)}, 32).front();
    table.rows.push_back(
        {StrCat("Kernel ", kernel.index),
         StrCat(name,
                std::isnan(kernel.percent) ? ""
                                           : StrCat(", ", Percent(kernel.percent), " of GPU time"),
                ". ", Judge(own, own_loads).bottleneck)});
  }
  table.rows.push_back(
      {"Next", StrCat("These figures mix ", run.kernels.size(), " kernels; -k ",
                      run.kernels.front()->index, " keeps the heaviest. ", finding.next)});
}

}  // namespace purlin
