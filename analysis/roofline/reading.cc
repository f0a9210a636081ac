#include "analysis/roofline/reading.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/roofline/advice.h"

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
  const Roofline& roofline = kernel.corrected;
  const int limiter = kernel.standing.roof.limiter;
  if (limiter == kNoLimiter) return "None applies: no vector or matrix instruction was counted.";
  if (kernel.standing.IsImpossible()) {
    return StrFormat(
        "Unclear. It runs far above its lowest roof, %s at %s, so that limit or the input is "
        "wrong.",
        limiter == kComputeLimiter ? "compute" : kMemoryLevelNames[limiter],
        Rate(kernel.standing.roof.rate, "op/s"));
  }
  std::string text =
      limiter == kComputeLimiter
          ? StrFormat("Compute%s. This mix of instructions peaks at %s",
                      LeavesMatrixCoresUnused(kernel, model)
                          ? ", on the vector ALUs, with the matrix cores unused"
                          : "",
                      Rate(roofline.mix.peak, "op/s"))
          : StrFormat("%s bandwidth. At %s, its %s allow %s", kMemoryLevelNames[limiter],
                      Intensity(roofline.intensity[limiter]), Rate(model.bandwidth[limiter], "B/s"),
                      Rate(roofline.linear_roofs[limiter], "op/s"));
  const double straight =
      limiter == kComputeLimiter ? roofline.mix.peak : roofline.linear_roofs[limiter];
  if (kernel.standing.is_linear) {
    text += ", as it overlaps computing and traffic better than the benchmarks did";
  } else if (roofline.curved.rate < 0.99 * straight) {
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
  const double percent = kernel.standing.percent;
  if (std::isnan(percent)) return {};
  std::string text = StrFormat("%s: %.1f%% of that roof",
                               Rate(kernel.operations / kernel.mean_time, "op/s"), percent);
  const double linear = kernel.corrected.linear.PercentReached(kernel.operations, kernel.mean_time);
  if (std::abs(linear - percent) >= 0.05) text += StrFormat(", %.1f%% of the linear one", linear);
  text += '.';
  if (kernel.lowest.percent < 0.95 * kernel.highest.percent) {
    // The ranks' shares are of the published roof.
    const double scale = percent / kernel.percent;
    text += StrFormat(" Ranks reach from %.1f%% (rank %s) to %.1f%% (rank %s).",
                      scale * kernel.lowest.percent, kernel.lowest.rank,
                      scale * kernel.highest.percent, kernel.highest.rank);
  }
  return text;
}

Cell StakeOf(const KernelRoofline& kernel, const GpuModel& model, const GpuTotals& gpu) {
  const RoofStanding& standing = kernel.standing;
  if (std::isnan(standing.percent)) return {};
  if (standing.IsImpossible()) return "Not known, since the limit or the input is wrong.";
  const bool has_higher_roof =
      standing.roof.limiter == kComputeLimiter && LeavesMatrixCoresUnused(kernel, model);
  const std::string_view more = has_higher_roof ? " The matrix cores have a higher roof." : "";
  if (standing.percent >= 100) {
    return has_higher_roof ? StrCat("It is at the roof of the vector ALUs.", more)
                           : "Nothing, unless it does less work or moves fewer bytes.";
  }
  return StrFormat("At most %s, %.1f%% of all GPU time: at the roof a launch would take %s.%s",
                   HumanDuration(kernel.TimeAtStake()), 100 * kernel.TimeAtStake() / gpu.time,
                   HumanDuration(kernel.operations / standing.roof.rate), more);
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
  if (kernel.standing.roof.limiter != kComputeLimiter && kinds.size() > 3) kinds.resize(3);
  std::string text = StrCat(HumanQuantity(kernel.operations, "op"), " a launch");
  for (const int kind : kinds) {
    text +=
        StrFormat("\n%-9s %3.0f%% of them, %3.0f%% of the computing time, peak %s",
                  kOperationClassNames[kind], 100 * work.operations[kind] / work.TotalOperations(),
                  100 * times[kind] / time, Rate(model.peak[kind], "op/s"));
  }
  if (std::ranges::count(kinds, kFmaF16) > 0) {
    text +=
        "\nA packed fp16 instruction counts once. The peak of fma_f16 is twice the published one, "
        "which PercentAchieved uses.";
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
    const GpuModel model = gpu.model.Corrected();
    std::vector<std::string> advice = AdviceFor(kernel, model, plan.counters);
    for (std::string& item : advice) item.insert(0, "- ");
    table.rows.push_back({kernel.name, gpu.label, TimeOf(kernel), LimitOf(kernel, model),
                          DistanceOf(kernel), StakeOf(kernel, model, result.gpus[kernel.gpu]),
                          TrafficOf(kernel, model), WorkOf(kernel, model),
                          advice.empty() ? Cell() : Cell(Join(advice, "\n"))});
  }
  return table;
}

}  // namespace purlin
