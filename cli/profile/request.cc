#include "cli/profile/request.h"

#include <algorithm>
#include <tuple>

#include "base/numbers.h"
#include "base/strings.h"
#include "ingest/profile/child_process.h"

namespace purlin {
namespace {

void BindProfileFlags(FlagSet& flags, ProfileArguments& options) {
  RecordingSettings& recording = options.recording;
  flags.Add("-o,--output-dir,--output-directory,-p,--path", options.output_folder, "DIR",
            "A new or empty folder (default: output, then output_2 and so on)");
  flags.Add("--arch", options.arch, "MODEL",
            "The GPU model or architecture (default: the one that rocminfo lists)");
  flags.Add("-n,--name", options.name, "NAME",
            "Collect every metric block, into workloads/NAME/GPU");
  flags.Add("-b,--block", options.blocks, "ID",
            "Collect these blocks, tables or metrics, by ID, alias or name");
  flags.Add("--roof-only", options.roof_only,
            "Collect only the roofline, which is the default without -n");
  flags.Add("--no-roof", options.no_roof, "Collect the metric blocks without the roofline");
  flags.Add("-k,--kernel", recording.kernels, "TEXT",
            "Count only in kernels whose name contains one of these");
  flags.Add("-d,--dispatch", recording.iterations, "N",
            "Count only in these launches of each kernel, from 1: 3 or 5:9");
  flags.Add("--trace-only", options.trace_only, "Run once, for times alone");
  flags.Add("--single-run", recording.single_run,
            "Run once, with a different counter group in each rank");
  flags.Add("--runtime-trace", recording.runtime_trace,
            "Also trace HIP calls, ranges, copies and RCCL");
  flags.Add("--kokkos-trace", recording.kokkos_trace,
            "Name kernels and ranges after their Kokkos labels");
  flags.Add("--dry-run", options.dry_run, "Print the commands, and run and write nothing");
  flags.Add("--job", options.push.job, "NAME",
            "The name to push under (default: the workload or program, and the time)");
  flags.Add("--wait", options.push.wait, "Return when the server has stored the result");
  flags.Add("--replace", options.push.replace, "Take the job's name from whatever job has it");
  BindJobOptions(flags, options.push.settings);
}

absl::Status CheckCombinations(const ProfileArguments& options) {
  const RecordingSettings& recording = options.recording;
  const bool has_blocks = !options.blocks.empty();
  for (const auto& [both_given, first, second] :
       {std::tuple(options.trace_only && has_blocks, "trace-only", "block"),
        {options.trace_only && options.roof_only, "trace-only", "roof-only"},
        {options.trace_only && recording.single_run, "trace-only", "single-run"},
        {options.trace_only && !recording.kernels.empty(), "trace-only", "kernel"},
        {options.trace_only && !recording.iterations.empty(), "trace-only", "dispatch"},
        {options.roof_only && has_blocks, "roof-only", "block"},
        {options.roof_only && options.no_roof, "roof-only", "no-roof"},
        // A kernel trace of that run would pass for one taken without counters.
        {recording.single_run && recording.runtime_trace, "single-run", "runtime-trace"}}) {
    if (both_given) return InvalidArgument("give --%s or --%s, not both", first, second);
  }
  return absl::OkStatus();
}

// As rocprofv3 spells them.
absl::StatusOr<std::vector<std::string>> IterationsOf(std::vector<std::string> ranges) {
  for (std::string& range : ranges) {
    const size_t mark = range.find_first_of(":-");
    const int64_t first = ParseInt(range.substr(0, mark)).value_or(0);
    const int64_t last =
        mark == std::string::npos ? first : ParseInt(range.substr(mark + 1)).value_or(0);
    if (first < 1 || last < first) {
      return InvalidArgument(
          "--dispatch counts each kernel's launches from 1, as in 3 or 5:9, not '%s'", range);
    }
    range = first == last ? StrCat(first) : StrCat(first, "-", last);
  }
  return ranges;
}

absl::StatusOr<RecordingSettings> SettingsOf(const ProfileArguments& options,
                                             const Invocation& invocation) {
  RecordingSettings settings = options.recording;
  settings.profiler = FindRocmProgram("rocprofv3");
  ASSIGN_OR_RETURN(settings.line, SplitLaunchLine(invocation.words));
  ASSIGN_OR_RETURN(settings.iterations, IterationsOf(settings.iterations));
  if (std::ranges::count(settings.kernels, "") > 0) return InvalidArgument("--kernel is empty");
  if (!settings.line.has_launcher()) settings.own_rank = OwnRank();
  // A launcher's nodes may have what this machine lacks.
  if (!settings.line.has_launcher() && !options.dry_run) {
    if (settings.profiler.empty()) {
      return NotFound(
          "rocprofv3 is neither on the PATH nor in $ROCM_PATH/bin; it comes with ROCm 6.2 and "
          "later");
    }
    if (FindProgram(invocation.words[0]).empty()) {
      return NotFound("there is no program '%s' that can be run", invocation.words[0]);
    }
  }
  if (settings.profiler.empty()) settings.profiler = "rocprofv3";
  return settings;
}

WantedMetrics MetricsOf(const ProfileArguments& options) {
  using enum WantedMetrics::Scope;
  WantedMetrics wanted = {.without_roofline = options.no_roof};
  for (const std::string& list : options.blocks) {
    for (const std::string_view block : Split(list, ',')) wanted.selectors.emplace_back(block);
  }
  if (options.name) wanted.scope = options.roof_only ? kRooflineBlock : kBlocks;
  if (!options.blocks.empty() || options.no_roof) wanted.scope = kBlocks;
  return wanted;
}

}  // namespace

const FlagTable<ProfileArguments> kProfileFlags = {BindProfileFlags, FlagSpec::Use::kClient};

absl::StatusOr<ProfileRequest> ProfileRequest::Of(const ProfileArguments& options,
                                                  const Invocation& invocation) {
  RETURN_IF_ERROR(CheckCombinations(options));
  const OutputFormat format = invocation.output.format;
  ProfileRequest request = {
      .report_needs_output = format == OutputFormat::kJson || format == OutputFormat::kMarkdown,
      .quiet = invocation.output.quiet};
  ASSIGN_OR_RETURN(request.settings, SettingsOf(options, invocation));
  if (!options.trace_only) request.metrics = MetricsOf(options);

  const bool is_workload = options.name && !options.output_folder;
  if (request.metrics || is_workload || options.arch) {
    ASSIGN_OR_RETURN(request.gpu, ChooseTargetGpu(options.arch.value_or(""),
                                                  !request.settings.line.has_launcher()));
  }
  const std::string name = options.name.value_or("");
  if (is_workload && (name.empty() || name == "." || name == ".." || Contains(name, "/"))) {
    return InvalidArgument("--name '%s' cannot name a folder in workloads/; -o takes a path", name);
  }
  request.job_folder = is_workload ? StrCat("workloads/", name, "/", request.gpu.name)
                                   : options.output_folder.value_or("output");
  if (request.job_folder.empty()) return InvalidArgument("--output-dir is empty");
  // Ranks that each run purlin could not agree on a number.
  request.may_number_folder = !is_workload && !options.output_folder && !request.settings.own_rank;
  return request;
}

std::string ProfileRequest::Folder() const {
  return settings.own_rank ? StrCat(job_folder, "/rank_", *settings.own_rank) : job_folder;
}

absl::StatusOr<CounterPlan> ProfileRequest::Plan(const RocprofDialect& dialect) const {
  if (!metrics) return CounterPlan();
  ASSIGN_OR_RETURN(CounterPlan plan, PlanCounters(gpu, *metrics, dialect.can_define));
  const bool is_alone = !settings.line.has_launcher() && !settings.own_rank;
  const std::optional<int> ranks = is_alone ? 1 : settings.line.ranks;
  if (settings.single_run && ranks && *ranks < std::ssize(plan.passes)) {
    return InvalidArgument(
        "--single-run needs a rank for each of %d counter groups, and the command starts %d. Use "
        "more ranks, narrow the counters with -b, or leave the flag out",
        plan.passes.size(), *ranks);
  }
  return plan;
}

}  // namespace purlin
