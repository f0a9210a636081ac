#include "analysis/roofline/roofline.h"

#include <algorithm>
#include <set>

#include "analysis/choice/kernel_choice.h"
#include "base/strings.h"

namespace purlin {
namespace {

size_t CountSignificant(const std::vector<KernelRoofline>& kernels,
                        const RooflineOptions& options) {
  constexpr size_t kLargestFew = 3;  // what fills a screen; a job of small kernels gets an answer
  if (options.chooses_kernels()) return kernels.size();
  const double threshold = options.significant_time_percent.value_or(kSignificantTimePercent);
  const size_t count = std::ranges::count_if(kernels, [&](const KernelRoofline& kernel) {
    return kernel.time_percent >= threshold || threshold == 0;
  });
  if (count > 0 || options.significant_time_percent) return count;
  return std::min(kLargestFew, kernels.size());
}

absl::Status KeepChosenKernels(const RooflineOptions& options, Diagnostics& diagnostics,
                               std::vector<KernelRoofline>& kernels) {
  std::vector<std::string> names(kernels.size());
  std::ranges::transform(kernels, names.begin(), &KernelRoofline::name);
  std::vector<std::string> warnings;
  ASSIGN_OR_RETURN(const std::vector<bool> picked,
                   PickKernels(options.kernels, options.kernel_names, names, warnings));
  for (std::string& warning : warnings) diagnostics.AddWarning(std::move(warning));
  std::set<std::string> chosen;  // a kernel has a row for each GPU model
  for (size_t i = 0; i < names.size(); ++i) {
    if (picked[i]) chosen.insert(names[i]);
  }
  std::erase_if(kernels, [&](const KernelRoofline& each) { return !chosen.contains(each.name); });
  return absl::OkStatus();
}

std::string_view KernelOfRecord(const DispatchCounters& record) { return record.kernel; }
std::string_view KernelOfRecord(const DispatchRoofline& record) { return record.dispatch.kernel; }

template <typename Record>
void KeepLaunchesOf(const std::vector<KernelRoofline>& kernels, RecordStream<Record>& stream) {
  if (!stream) return;
  std::set<std::string, std::less<>> names;
  for (const KernelRoofline& kernel : kernels) names.insert(kernel.name);
  stream = [all = std::move(stream), names = std::move(names)](const auto& take) {
    return all([&](const Record& record) {
      return !names.contains(KernelOfRecord(record)) || take(record);
    });
  };
}

absl::Status AddRooflines(const Workload& workload, const RooflineOptions& options,
                          Diagnostics& diagnostics, RooflineResult& result) {
  ASSIGN_OR_RETURN(result.plan, RooflinePlan::Make(workload, result.survey, options.arch,
                                                   options.dispatch_details, diagnostics));
  const RooflinePlan& plan = result.plan;
  ASSIGN_OR_RETURN(result.measured, MeasureRoofline(workload, plan, diagnostics));
  if (result.measured.kernels.empty()) {
    return FailedPrecondition(
        "no timed launch has all the counters of a roofline; were the trace and the passes "
        "recorded from the same program? %s",
        ListSome(diagnostics.Warnings(), 3));
  }
  if (options.chooses_kernels())
    RETURN_IF_ERROR(KeepChosenKernels(options, diagnostics, result.measured.kernels));
  for (const KernelRoofline& kernel : result.measured.kernels) {
    result.findings.push_back(ExplainKernel(kernel, plan.gpus[kernel.gpu].model, plan.counters));
  }
  result.significant_kernels = CountSignificant(result.measured.kernels, options);
  if (options.dispatch_points) result.dispatch_points = StreamDispatchPoints(workload, plan);
  if (options.dispatch_details) {
    result.dispatch_details = StreamDispatchDetails(workload, plan, result.measured);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<RooflineResult> AnalyzeRoofline(const Workload& workload,
                                               const RooflineOptions& options,
                                               Diagnostics& diagnostics) {
  RooflineResult result;
  ASSIGN_OR_RETURN(result.survey, RooflineSurvey::Of(workload, diagnostics));
  const absl::Status status = AddRooflines(workload, options, diagnostics, result);
  // Merging passes needs neither a known GPU nor the roofline's counters.
  const bool merges = options.merged_counters && !result.survey.AllCounters().empty();
  if (merges && !options.dispatch_details && !options.chooses_kernels() &&
      absl::IsFailedPrecondition(status)) {
    diagnostics.AddWarning(StrCat("no roofline: ", MessageOf(status)));
  } else if (!status.ok()) {
    return status;
  }
  if (merges) result.merged_counters = StreamMergedCounters(workload, result.survey.AllCounters());
  if (options.chooses_kernels()) {
    KeepLaunchesOf(result.measured.kernels, result.dispatch_points);
    KeepLaunchesOf(result.measured.kernels, result.dispatch_details);
    KeepLaunchesOf(result.measured.kernels, result.merged_counters);
  }
  return result;
}

}  // namespace purlin
