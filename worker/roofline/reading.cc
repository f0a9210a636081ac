#include "worker/roofline/reading.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "worker/roofline/advice.h"

namespace purlin {
namespace {

using absl::StrFormat;

std::string Rate(double per_nanosecond, std::string_view unit) {
  return HumanQuantity(per_nanosecond * 1e9, unit);
}

std::string Intensity(double value) {
  return StrFormat("%.*f op/B", value >= 100 ? 0 : value >= 10 ? 1 : value >= 0.1 ? 2 : 4, value);
}

std::string TimeOf(const KernelRoofline& kernel) {
  std::string text = Counted(kernel.count, "launch", "launches");
  if (kernel.mean_time > 0) {
    text = StrFormat("%s, %.1f%% of the time, in %s of %s%s", HumanDuration(kernel.total_time),
                     kernel.time_share, text, HumanDuration(kernel.mean_time),
                     kernel.count > 1 ? " on average" : "");
  } else {
    text += " without timing";
  }
  text += '.';
  if (kernel.launches > kernel.count) {
    StrAppend(&text, " Left out for lack of usable counters or timing: ",
              GroupDigits(StrCat(kernel.launches - kernel.count)), " more.");
  }
  if (kernel.estimated > 0) {
    StrAppend(&text, " Estimated: the counters of ",
              Counted(kernel.estimated, "launch", "launches"),
              " are means over launches of the same shape.");
  }
  return text;
}

std::string LimitOf(const KernelRoofline& kernel, const GpuModel& model) {
  const Roofline& roofline = kernel.roofline;
  const int limiter = roofline.curved.limiter;
  if (limiter == kNoLimiter) return "None applies: no vector or matrix instruction was counted.";
  std::string text =
      limiter == kComputeLimiter
          ? StrFormat("Compute. This mix of instructions peaks at %s",
                      Rate(roofline.mix.peak, "op/s"))
          : StrFormat("%s bandwidth. At %s, its %s allow %s", kMemoryLevelNames[limiter],
                      Intensity(roofline.intensity[limiter]), Rate(model.bandwidth[limiter], "B/s"),
                      Rate(roofline.linear_roofs[limiter], "op/s"));
  const double straight =
      limiter == kComputeLimiter ? roofline.mix.peak : roofline.linear_roofs[limiter];
  if (roofline.curved.rate < 0.99 * straight) {
    StrAppend(&text, ", or ", Rate(roofline.curved.rate, "op/s"),
              " given how little computing and traffic overlap");
  }
  text += '.';
  const int linear = roofline.linear.limiter;
  if (linear != limiter) {
    StrAppend(&text, " With full overlap, ", kMemoryLevelNames[linear],
              " bandwidth would limit it at ", Rate(roofline.linear.rate, "op/s"), ".");
  }
  return text;
}

Cell DistanceOf(const KernelRoofline& kernel) {
  if (std::isnan(kernel.percent)) return {};
  const Roofline& roofline = kernel.roofline;
  std::string text = StrFormat("%s: %.1f%% of that roof",
                               Rate(kernel.operations / kernel.mean_time, "op/s"), kernel.percent);
  const double linear = roofline.linear.PercentReached(kernel.operations, kernel.mean_time);
  if (std::abs(linear - kernel.percent) >= 0.05)
    text += StrFormat(", %.1f%% of the linear one", linear);
  text += '.';
  if (kernel.lowest.percent < 0.95 * kernel.highest.percent) {
    text +=
        StrFormat(" Ranks reach from %.1f%% (rank %s) to %.1f%% (rank %s).", kernel.lowest.percent,
                  kernel.lowest.rank, kernel.highest.percent, kernel.highest.rank);
  }
  return text;
}

Cell StakeOf(const KernelRoofline& kernel, const GpuTotals& gpu) {
  if (std::isnan(kernel.percent)) return {};
  if (kernel.percent >= 100) return "Nothing, unless it does less work or moves fewer bytes.";
  return StrFormat("At most %s, %.1f%% of all GPU time: at the roof a launch would take %s.",
                   HumanDuration(kernel.TimeAtStake()), 100 * kernel.TimeAtStake() / gpu.time,
                   HumanDuration(kernel.operations / kernel.roofline.curved.rate));
}

std::string TrafficOf(const KernelRoofline& kernel, const GpuModel& model) {
  std::vector<std::string> lines;
  for (int level = 0; level < kMemoryLevels; ++level) {
    const double bytes = kernel.bytes[level];
    if (bytes <= 0) continue;
    std::string line =
        StrFormat("%-4s %8s a launch %12s", kMemoryLevelNames[level], HumanQuantity(bytes, "B"),
                  Intensity(kernel.roofline.intensity[level]));
    if (kernel.mean_time > 0) {
      const double rate = bytes / kernel.mean_time;
      line += StrFormat(" %11s %4.0f%% of peak", Rate(rate, "B/s"),
                        100 * rate / model.bandwidth[level]);
    }
    lines.push_back(std::move(line));
  }
  return lines.empty() ? "None was counted." : Join(lines, "\n");
}

// Every class with a say in a compute-bound kernel; otherwise the largest few.
std::string WorkOf(const KernelRoofline& kernel, const GpuModel& model) {
  const LaunchWork work = kernel.means.Work();
  const PerClass times = work.ComputeTimes(model);
  const double time = std::accumulate(times.begin(), times.end(), 0.0);
  std::vector<int> kinds(kOperationClasses);
  std::iota(kinds.begin(), kinds.end(), 0);
  std::erase_if(kinds, [&](int kind) { return times[kind] <= 0.005 * time; });
  std::ranges::stable_sort(kinds, std::greater(), [&](int kind) { return times[kind]; });
  if (kernel.roofline.curved.limiter != kComputeLimiter && kinds.size() > 3) kinds.resize(3);
  std::string text = StrCat(HumanQuantity(kernel.operations, "op"), " a launch");
  for (const int kind : kinds) {
    text +=
        StrFormat("\n%-9s %3.0f%% of them, %3.0f%% of the computing time, peak %s",
                  kOperationClassNames[kind], 100 * work.operations[kind] / work.TotalOperations(),
                  100 * times[kind] / time, Rate(model.peak[kind], "op/s"));
  }
  return text;
}

}  // namespace

Table& AddReading(const RooflineResult& result, const RooflinePlan& plan, Report& report) {
  Table& table = report.AddTable("roofline_reading", "Guided Reading",
                                 {{"KernelName", Style::kName},
                                  {"GPU", Style::kPlain, plan.gpus.size() == 1},
                                  {"Time", Style::kProse},
                                  {"Limit", Style::kProse},
                                  {"Reached", Style::kProse},
                                  {"At_Stake", Style::kProse},
                                  {"Traffic", Style::kProse},
                                  {"Work", Style::kProse},
                                  {"Try", Style::kProse}});
  table.view = "cards";
  for (const KernelRoofline& kernel : result.kernels) {
    const RooflineGpu& gpu = plan.gpus[kernel.gpu];
    std::vector<std::string> advice = AdviceFor(kernel, gpu.model, plan.counters);
    for (std::string& item : advice) item.insert(0, "- ");
    table.rows.push_back({kernel.name, gpu.label, TimeOf(kernel), LimitOf(kernel, gpu.model),
                          DistanceOf(kernel), StakeOf(kernel, result.gpus[kernel.gpu]),
                          TrafficOf(kernel, gpu.model), WorkOf(kernel, gpu.model),
                          advice.empty() ? Cell() : Cell(Join(advice, "\n"))});
  }
  return table;
}

}  // namespace purlin
