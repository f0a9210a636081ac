#include "analysis/metrics/kernel_verdict.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "analysis/roofline/advice.h"
#include "gpu/roofline.h"
#include "shard/workload_schema.h"

namespace purlin {
namespace {

// Memory reaches about 80% of its nominal rate, so a unit past this share is the likely limit.
constexpr double kSaturated = 60;
// A rate cannot pass the hardware's nominal one, beyond the noise between passes.
constexpr double kMaxPercentOfNominal = 105;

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
    "runtime.dependency_wait_cycles", "runtime.kernel_cycles"});
// clang-format on

// The metrics of one kernel. What is not known is NaN.
class Readings {
 public:
  Readings(const MetricRun& run, size_t kernel) : run_(run), kernel_(kernel) {}

  const GpuProfile& gpu() const { return run_.group.gpu; }

  FormulaValue Value(std::string_view name, std::string_view head = "Avg") const {
    const MetricCatalogue::Found found = run_.all.Find(name);
    const int column = found.metric == nullptr ? -1 : found.table->Column(head);
    return column < 0 ? FormulaValue{} : run_.judged.Of(kernel_, found.metric->cells[column]);
  }
  double operator()(std::string_view name, std::string_view head = "Avg") const {
    return Value(name, head).value;
  }
  double Waiting() const {
    const double share =
        100 * (*this)("runtime.dependency_wait_cycles") / (*this)("runtime.wave_cycles");
    return std::isfinite(share) ? share : (*this)("sol.wait_any");
  }

  // How many times longer than a launch the counters ran. Some profilers add 100 us or more, which
  // makes the GPU look idle.
  double CountingStretch() const {
    const auto mended = gpu().mends.find("max_sclk");
    const double megahertz =
        mended != gpu().mends.end() ? mended->second : gpu().Figure("max_sclk");
    const double stretch =
        (*this)("runtime.kernel_cycles") / ((*this)("runtime.kernel_time") * megahertz / 1000);
    return std::isfinite(stretch) && stretch > 1 ? stretch : 1;
  }

 private:
  const MetricRun& run_;
  size_t kernel_;
};

struct Load {
  const Unit* unit;
  double share;
  bool estimated;
  bool of_measured_peak = false;
};

// The nominal L2 peak of gfx90a counts 64 bytes a request where its traffic counts 128, and so lies
// below what benchmarks reach. A peak is at least what was measured.
void HoldToMeasuredL2Peak(const Readings& readings, Load& load) {
  const GpuFigures& peaks = readings.gpu().peaks;
  const auto measured = peaks.find(StrCat("L2Bw", schema::kEmpiricalPeakSuffix));
  if (measured == peaks.end() || !(measured->second > readings(load.unit->metrics[0], "Peak")))
    return;
  load.share = 100 * readings(load.unit->metrics[0]) / measured->second;
  load.of_measured_peak = true;
}

// The busiest first.
std::vector<Load> LoadsOf(const Readings& readings) {
  std::vector<Load> loads;
  for (const Unit& unit : kUnits) {
    if (!loads.empty() && loads.back().unit->name == unit.name) continue;
    const FormulaValue first = readings.Value(unit.metrics[0], unit.head);
    const double share =
        first.value + (unit.metrics[1].empty() ? 0 : readings(unit.metrics[1], unit.head));
    if (!std::isfinite(share)) continue;
    loads.push_back({&unit, share, first.estimated});
    if (unit.metrics[0] == "sol.l2_bandwidth") HoldToMeasuredL2Peak(readings, loads.back());
  }
  std::ranges::stable_sort(loads, std::greater(), &Load::share);
  return loads;
}

bool IsImpossible(const Load& load, const GpuProfile& gpu) {
  if (load.unit->head == kPercentOfPeak && !load.of_measured_peak)
    return load.share > kMaxPercentOfNominal;
  const bool issues_two = load.unit->name == "vector ALUs" && gpu.arch == "gfx950";
  return load.share > (issues_two ? 2 : 1) * kMaxCrediblePercent;
}

std::string AtShare(const Load& load) {
  return StrCat(load.unit->name, ", at ", RoundedPercent(load.share), " of peak");
}

KernelVerdict Unclear(std::string_view reason, std::string_view next) {
  return {{"unclear", "Unclear: a peak or the input is wrong"},
          StrCat("Unclear: ", reason, "."),
          std::string(next)};
}

constexpr std::string_view kCheckInput =
    "Check table 1.1 against the GPU (--specs-correction mends it), or profile again.";

KernelVerdict JudgeSaturated(const Readings& readings, const Load& top) {
  KernelVerdict verdict = {{std::string(top.unit->name), StrCat("The limit is ", top.unit->name)},
                           StrCat("The limit is ", AtShare(top), "."),
                           std::string(top.unit->next)};
  // Only fused multiply-adds reach more than half of the peak rate.
  if (top.unit->name == "vector ALUs" && readings("sol.valu_flops", kPercentOfPeak) > 50 &&
      readings("sol.mfma_utilization") == 0) {
    verdict.bottleneck += " It leaves the matrix cores unused.";
    verdict.next = StrCat("If it is a dense matrix product, use the matrix cores. ", verdict.next);
  }
  return verdict;
}

// For a kernel that keeps no unit near its peak.
KernelVerdict JudgeUnsaturated(const Readings& readings, const Load& top) {
  if (const double time = readings("runtime.kernel_time"); time < kShortLaunchNs) {
    return {{"short launches", "Launches are too short to keep any unit busy"},
            StrCat("Launches of ", HumanDuration(time), " are too short to keep any unit busy."),
            "Give each launch more work, or fuse kernels; -b wavefront shows their sizes."};
  }
  if (const double used = readings("sol.cu_utilization"); used * readings.CountingStretch() < 50) {
    return {{"too little work at once", "Too little work at once"},
            StrCat("Too little work at once: the CUs have waves for only ", RoundedPercent(used),
                   " of the time."),
            "Launch more or more even workgroups; -b wavefront spi show their sizes."};
  }
  const double waiting = readings.Waiting();
  if (waiting > kMaxCrediblePercent) {
    return Unclear(
        StrCat("waves wait ", RoundedPercent(waiting), " of the time, so the input is wrong"),
        kCheckInput);
  }
  if (waiting > 50) {
    return {{"latency", "Latency: no unit is near its peak, and waves wait for data"},
            StrCat("Latency: no unit is near its peak, and waves wait for data ",
                   RoundedPercent(waiting), " of the time."),
            "Keep more waves or more loads in flight; -b spi memchart show what limits them."};
  }
  return {{"no unit near its peak", "No unit is near its peak"},
          StrCat("No single limit; the busiest is ", AtShare(top), "."),
          "-b sol memchart show how the work is spread."};
}

}  // namespace

Limit UnknownLimit() { return {"not known", "Not known, for lack of counters"}; }

std::string RoundedPercent(double share) {
  return absl::StrFormat("%.*f%%", share < 10 ? 1 : 0, share);
}

std::optional<KernelVerdict> JudgeKernel(const MetricRun& run, size_t kernel) {
  const Readings readings(run, kernel);
  const std::vector<Load> loads = LoadsOf(readings);
  if (loads.empty()) return std::nullopt;
  const GpuProfile& gpu = run.group.gpu;
  if (gpu.model_in_doubt) {
    return Unclear(
        StrCat("sysinfo.csv gives ", gpu.Figure("cu_per_gpu"),
               " compute units, which do not fit the ", gpu.name, " that it describes"),
        "Give the true figure, even if it is the file's, with --specs-correction cu_per_gpu:N.");
  }
  for (const Load& load : loads) {
    if (IsImpossible(load, gpu))
      return Unclear(StrCat(AtShare(load), ", so that peak or the input is wrong"), kCheckInput);
  }
  const Load& top = loads.front();
  if (top.share >= kSaturated) return JudgeSaturated(readings, top);
  const auto measured = [&](std::string_view name) {
    return std::ranges::any_of(loads, [&](const Load& load) { return load.unit->name == name; });
  };
  if (measured("memory bandwidth") && measured("vector ALUs"))
    return JudgeUnsaturated(readings, top);
  return KernelVerdict{
      UnknownLimit(),
      StrCat("Not known. Of the units that were measured, the busiest is ", AtShare(top), "."),
      "A verdict needs the counters of block 2, timing, and the GPU's clocks."};
}

std::string EvidenceOfKernel(const MetricRun& run, size_t kernel) {
  const Readings readings(run, kernel);
  const std::vector<Load> loads = LoadsOf(readings);
  std::vector<std::string> shares;
  for (const Load& load : std::span(loads).first(std::min<size_t>(loads.size(), 4))) {
    shares.push_back(StrCat(load.unit->name, " ", RoundedPercent(load.share),
                            load.of_measured_peak ? " (of its measured peak)" : "",
                            load.estimated ? " (estimated)" : ""));
  }
  std::string text = StrCat("Of their peaks: ", Join(shares, ", "), ".");
  if (const double occupancy = readings("sol.wavefront_occupancy", kPercentOfPeak);
      occupancy >= 0) {
    StrAppend(&text, " Occupancy is ", RoundedPercent(occupancy));
    const auto share_of = [&](const auto& limit) { return std::fmax(readings(limit.first), 0); };
    const auto tightest = std::ranges::max(kOccupancyLimits, {}, share_of);
    if (share_of(tightest) > 10) StrAppend(&text, ", held back by ", tightest.second);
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

void WantKernelVerdicts(MetricRun& run) {
  std::vector<std::string_view> names(kSigns.begin(), kSigns.end());
  for (const Unit& unit : kUnits)
    names.insert(names.end(), unit.metrics.begin(), unit.metrics.end());
  for (const auto& [metric, resource] : kOccupancyLimits) names.push_back(metric);
  for (const std::string_view name : names) {
    const Metric* metric = name.empty() ? nullptr : run.all.Find(name).metric;
    if (metric != nullptr) run.judged.Want(*metric);
  }
}

}  // namespace purlin
