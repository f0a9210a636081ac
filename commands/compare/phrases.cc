#include "commands/compare/phrases.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "analysis/wording.h"
#include "base/numbers.h"
#include "base/plain_number.h"
#include "base/strings.h"
#include "commands/sentences.h"

namespace purlin {

std::string TakesLongerOrLess(double percent) {
  return StrCat(" takes ", Percent(std::abs(percent)), percent > 0 ? " longer" : " less time");
}

std::string FromTo(double before, double after) {
  return StrCat(HumanDuration(before), " → ", HumanDuration(after));
}

std::string SignedDuration(double nanoseconds) {
  return StrCat(nanoseconds < 0 ? "−" : "+", HumanDuration(std::abs(nanoseconds)));
}

std::string TimeUnitLabel(const ComparedRun& run) {
  if (run.rate) return "for one rank and the work of " + run.rate->reference;
  return run.by_steps ? "for one rank and step" : "for one rank";
}

std::string BaselineName(const ComparisonInputs& runs) {
  if (runs.baseline.size() == 1 && !runs.is_series()) return runs.baseline_name;
  return StrCat(runs.baseline_name, " (", Counted(std::ssize(runs.baseline), "run"), ")");
}

std::vector<std::pair<std::string_view, double>> NamedParts(const ChangeBreakdown& parts) {
  return {{parts.launch_time_ns < 0 ? "faster launches" : "slower launches", parts.launch_time_ns},
          {parts.launch_count_ns < 0 ? "fewer launches" : "more launches", parts.launch_count_ns},
          {"new kernels", parts.new_kernels_ns},
          {"vanished kernels", parts.vanished_kernels_ns},
          {parts.overlap_ns < 0 ? "more overlap" : "less overlap", parts.overlap_ns},
          {"exposed communication", parts.exposed_communication_ns},
          {"exposed copies", parts.exposed_copy_ns},
          {"idle", parts.idle_ns}};
}

std::string FormatFigure(double value, FigureUnit unit) {
  if (unit == FigureUnit::kPercent) return absl::StrFormat("%.0f%%", value);
  if (unit == FigureUnit::kRatio) return PlainNumber(value, 3);
  if (unit == FigureUnit::kBytes) return HumanQuantity(value, "B");
  if (unit != FigureUnit::kLimiter) return GroupDigits(absl::StrFormat("%.0f", value));
  const auto limiter = static_cast<int>(value);
  return limiter == kComputeLimiter ? "compute" : StrCat(kMemoryLevelNames[limiter], " bandwidth");
}

std::string DescribeEvidence(const KernelChange& kernel, size_t max_figures) {
  if (!kernel.evidence) return "";
  const Evidence& evidence = *kernel.evidence;
  std::vector<std::string> parts;
  for (const ChangedFigure& figure :
       std::span(evidence.figures).first(std::min(max_figures, evidence.figures.size()))) {
    parts.push_back(StrCat(figure.name, " ", FormatFigure(figure.before, figure.unit), " → ",
                           FormatFigure(figure.after, figure.unit)));
  }
  if (!parts.empty()) return Join(parts, "; ");
  if (evidence.has_counters) {
    return StrCat("the same work, done ", kernel.change.percent > 0 ? "more slowly" : "faster",
                  evidence.limiter == kNoLimiter
                      ? ""
                      : "; limited by " + FormatFigure(evidence.limiter, FigureUnit::kLimiter));
  }
  return evidence.has_shapes ? "the same launch shape; counters would show whether the work changed"
                             : "neither launch shapes nor counters were recorded";
}

std::string DescribeAttribution(const KernelChange& kernel) {
  using enum Attribution::Cause;
  const Attribution& found = kernel.attribution;
  const bool slower = kernel.change.percent > 0;
  switch (found.cause) {
    case kNone:
      break;
    case kRareInBaseline:
      return "most runs of the baseline lack it too";
    case kRareInWindows:
      return "it runs too rarely to be in every window";
    case kCopyFiling:
      return "a copy counts among exposed copies, whether or not it is filed as a kernel";
    case kFillFiling:
      return "the other run has the same fills, but not filed as kernels";
    case kLostRecords:
      return "the tracer may have lost its records";
    case kFewRanks:
      return StrCat(slower ? "slower" : "faster", " only on ", RankOrRanks(found.ranks));
    case kMovedWork:
      return StrCat("work moved between kernels of ", found.operator_name);
    case kRegrouping:
      return StrCat("its work is in ", slower ? "fewer" : "more", " launches");
  }
  return "";
}

}  // namespace purlin
