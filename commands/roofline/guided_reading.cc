// The guided reading, in words.
#include <algorithm>
#include <cmath>
#include <vector>

#include "base/strings.h"
#include "commands/roofline/roofline_tables.h"
#include "report/row_writer.h"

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
  if (kernel.mean_ns > 0) {
    text = StrFormat("%s, %.1f%% of the time, in %s of %s%s", HumanDuration(kernel.total_ns),
                     kernel.time_percent, text, HumanDuration(kernel.mean_ns),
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

std::string LimitOf(const KernelRoofline& kernel, const KernelFindings& findings,
                    const GpuModel& model) {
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
                      findings.leaves_matrix_cores_unused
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
  } else if (roofline.curved.rate < 0.99 * straight) {  // else both would read the same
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
  std::string text = StrFormat("%s: %.1f%% of that roof", Rate(kernel.Gops(), "op/s"), percent);
  const double linear = kernel.PercentOf(kernel.corrected.linear);
  if (std::abs(linear - percent) >= 0.05) text += StrFormat(", %.1f%% of the linear one", linear);
  text += '.';
  // By judgement, ranks within 5% of each other differ only by noise.
  if (kernel.lowest.percent < 0.95 * kernel.highest.percent) {
    // The ranks' shares are of the published roof.
    const double scale = percent / kernel.percent;
    text += StrFormat(" Ranks reach from %.1f%% (rank %s) to %.1f%% (rank %s).",
                      scale * kernel.lowest.percent, kernel.lowest.rank,
                      scale * kernel.highest.percent, kernel.highest.rank);
  }
  return text;
}

Cell StakeOf(const KernelRoofline& kernel, const KernelFindings& findings, const GpuTotals& gpu) {
  const RoofStanding& standing = kernel.standing;
  if (std::isnan(standing.percent)) return {};
  if (standing.IsImpossible()) return "Not known, since the limit or the input is wrong.";
  const bool has_higher_roof =
      standing.roof.limiter == kComputeLimiter && findings.leaves_matrix_cores_unused;
  const std::string_view more = has_higher_roof ? " The matrix cores have a higher roof." : "";
  if (standing.percent >= 100) {
    return has_higher_roof ? StrCat("It is at the roof of the vector ALUs.", more)
                           : "Nothing, unless it does less work or moves fewer bytes.";
  }
  return StrFormat("At most %s, %.1f%% of all GPU time: at the roof a launch would take %s.%s",
                   HumanDuration(kernel.TimeAtStake()), 100 * kernel.TimeAtStake() / gpu.total_ns,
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
    if (kernel.mean_ns > 0) {
      const double rate = bytes / kernel.mean_ns;
      line += StrFormat(" %11s %4.0f%% of peak", Rate(rate, "B/s"),
                        100 * rate / model.bandwidth[level]);
    }
    lines.push_back(std::move(line));
  }
  return lines.empty() ? "None was counted." : Join(lines, "\n");
}

std::string WorkOf(const KernelRoofline& kernel, const std::vector<WorkShare>& shares,
                   const GpuModel& model) {
  std::string text = StrCat(HumanQuantity(kernel.operations, "op"), " a launch");
  for (const WorkShare& share : shares) {
    text += StrFormat("\n%-9s %3.0f%% of them, %3.0f%% of the computing time, peak %s",
                      kOperationClassNames[share.kind], share.operations_percent,
                      share.time_percent, Rate(model.peak[share.kind], "op/s"));
  }
  if (std::ranges::count(shares, kFmaF16, &WorkShare::kind) > 0) {
    text +=
        "\nA packed fp16 instruction counts once. The peak of fma_f16 is twice the published one, "
        "which PercentAchieved uses.";
  }
  return text;
}

}  // namespace

Table& AddGuidedReading(const RooflineResult& result, Report& report) {
  RowWriter row(report, "roofline_reading", "Guided Reading");
  row.table().view = "cards";
  for (size_t i = 0; i < result.findings.size(); ++i) {
    const KernelRoofline& kernel = result.measured.kernels[i];
    const KernelFindings& findings = result.findings[i];
    const RooflineGpu& gpu = result.plan.gpus[kernel.gpu];
    const GpuModel model = gpu.model.Corrected();
    std::vector<std::string> advice;
    advice.reserve(findings.advice.size());
    for (const Advice& item : findings.advice) advice.push_back("- " + AdviceText(item, kernel));
    row.Next().Show("KernelName", kernel.name, Style::kName);
    row.Show("GPU", gpu.label, Style::kPlain, result.plan.gpus.size() > 1);
    row.Show("Time", TimeOf(kernel), Style::kProse);
    row.Show("Limit", LimitOf(kernel, findings, model), Style::kProse);
    row.Show("Reached", DistanceOf(kernel), Style::kProse);
    row.Show("At_Stake", StakeOf(kernel, findings, result.measured.gpus[kernel.gpu]),
             Style::kProse);
    row.Show("Traffic", TrafficOf(kernel, model), Style::kProse);
    row.Show("Work", WorkOf(kernel, findings.main_work, model), Style::kProse);
    row.Show("Try", TextOrNull(Join(advice, "\n")), Style::kProse);
  }
  // A result has at least one kernel, so the table has been added.
  return report.tables.back();
}

}  // namespace purlin
