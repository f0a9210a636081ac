#include "cli/profile/request.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <tuple>

#include "base/numbers.h"
#include "base/strings.h"
#include "ingest/profile/child_process.h"
#include "ingest/profile/metric_sets.h"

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
  std::vector<std::string_view> sets(kMetricSets.size());
  std::ranges::transform(kMetricSets, sets.begin(), &MetricSet::name);
  flags.Add("--set", options.set, "NAME", "Collect a few metrics on one topic, in one pass")
      .Choices(sets);
  flags.Add("--list-sets", options.list_sets, "Print the sets, and run nothing");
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
  flags.Add("--iteration-multiplexing", recording.multiplex,
            "Run once, with a different counter group in each launch");
  flags.Add("--torch-trace", recording.torch_trace,
            "Run once more, to tie kernels to PyTorch's operators");
  flags.Add("--pc-sampling", options.pc_sampling, "Sample the instructions that kernels are at");
  flags
      .Add("--pc-sampling-method", options.pc_sampling_method, "METHOD",
           "How to sample (default: stochastic from the MI300 on)")
      .Choices({"stochastic", "host_trap"});
  flags
      .Add("--pc-sampling-interval", options.pc_sampling_interval, "N",
           "Cycles between samples (1048576), or for host_trap microseconds (512)")
      .Range(1);
  flags
      .Add("--attach,--attach-pid", options.attach, "PID",
           "Record a running ROCm process in place of a program")
      .Range(1, INT_MAX);
  flags
      .Add("--attach-duration-msec", options.attach_milliseconds, "N",
           "How long to stay attached (default: 10000)")
      .Range(1, INT_MAX);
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

// rocprof-compute also takes its block of samples for the flag.
ProfileArguments WithSamplingFlag(ProfileArguments options) {
  std::vector<std::string> blocks;
  for (const std::string& list : options.blocks) {
    for (const std::string_view block : Split(list, ',')) {
      const bool is_samples = block == "21" || block == "21.1" || block == "pc_sampling";
      options.pc_sampling |= is_samples;
      if (!is_samples) blocks.emplace_back(block);
    }
  }
  options.blocks = std::move(blocks);
  options.pc_sampling |= options.pc_sampling_method || options.pc_sampling_interval;
  return options;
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
        {options.set && has_blocks, "set", "block"},
        {options.set && options.roof_only, "set", "roof-only"},
        {options.set && options.trace_only, "set", "trace-only"},
        {recording.multiplex && options.trace_only, "iteration-multiplexing", "trace-only"},
        {recording.multiplex && recording.single_run, "iteration-multiplexing", "single-run"},
        {recording.multiplex && options.pc_sampling, "iteration-multiplexing", "pc-sampling"},
        {recording.single_run && options.pc_sampling, "single-run", "pc-sampling"},
        {options.attach && recording.single_run, "attach", "single-run"},
        {options.attach && recording.torch_trace, "attach", "torch-trace"},
        {options.attach && recording.kokkos_trace, "attach", "kokkos-trace"},
        // rocprofv3 has only lately learnt to sample a process that it did not start.
        {options.attach && options.pc_sampling, "attach", "pc-sampling"},
        {recording.multiplex && recording.runtime_trace, "iteration-multiplexing", "runtime-trace"},
        // A kernel trace of that run would pass for one taken without counters.
        {recording.single_run && recording.runtime_trace, "single-run", "runtime-trace"}}) {
    if (both_given) return InvalidArgument("give --%s or --%s, not both", first, second);
  }
  if (options.attach_milliseconds && !options.attach)
    return InvalidArgument("--attach-duration-msec needs --attach");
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
  ASSIGN_OR_RETURN(settings.iterations, IterationsOf(settings.iterations));
  if (std::ranges::count(settings.kernels, "") > 0) return InvalidArgument("--kernel is empty");
  if (options.attach) {
    if (!invocation.words.empty()) return InvalidArgument("give --attach or a program, not both");
    return settings;
  }
  settings.profiler = FindRocmProgram("rocprofv3");
  ASSIGN_OR_RETURN(settings.line, SplitLaunchLine(invocation.words));
  const auto runs_python = [](const auto& part) {
    return PlaceOfPythonCode(part.program).has_value();
  };
  if (settings.torch_trace && std::ranges::none_of(settings.line.parts, runs_python))
    return InvalidArgument("--torch-trace needs a command such as `python train.py`");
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

// Without a flag that names counters, sampling and attaching collect none.
bool WantsCounters(const ProfileArguments& options) {
  const RecordingSettings& recording = options.recording;
  const bool names_counters = !options.blocks.empty() || options.set || options.roof_only ||
                              recording.multiplex || !recording.kernels.empty() ||
                              !recording.iterations.empty();
  return !options.trace_only && (names_counters || !(options.pc_sampling || options.attach));
}

absl::StatusOr<PcSampling> SamplingOf(const ProfileArguments& options, const TargetGpu& gpu) {
  // The defaults and the limits are rocprof-compute's.
  constexpr int64_t kLeastCycles = 1 << 16;
  const bool has_hardware = gpu.gfx.starts_with("gfx94") || gpu.gfx.starts_with("gfx95");
  const bool stochastic = options.pc_sampling_method
                              ? EqualsIgnoringCase(*options.pc_sampling_method, "stochastic")
                              : has_hardware;
  if (stochastic && !has_hardware)
    return InvalidArgument("%s has no stochastic sampling; its method is host_trap", gpu.name);
  const int64_t interval = options.pc_sampling_interval.value_or(stochastic ? 1 << 20 : 512);
  if (stochastic && (interval < kLeastCycles || !std::has_single_bit<uint64_t>(interval))) {
    return InvalidArgument("a stochastic --pc-sampling-interval is a power of 2 from %d up, not %d",
                           kLeastCycles, interval);
  }
  return PcSampling{stochastic, interval};
}

absl::Status ChooseProcess(const ProfileArguments& options, ProfileRequest& request) {
  const std::string context = StrCat("cannot attach to process ", *options.attach);
  const absl::StatusOr<JobProcess> process = ReadJobProcess(static_cast<pid_t>(*options.attach));
  RETURN_IF_ERROR(WithContext(process.status(), context));
  absl::StatusOr<AttachTarget> target = InspectAttachTarget(*process, "");
  RETURN_IF_ERROR(WithContext(target.status(), context));
  request.attached = *std::move(target);
  request.attached_for = Milliseconds(options.attach_milliseconds.value_or(10'000));
  // The process cannot be run again for each pass.
  request.settings.multiplex = WantsCounters(options);
  if (request.settings.multiplex && request.settings.runtime_trace)
    return InvalidArgument("with --attach, ask for counters or --runtime-trace, not both");
  return absl::OkStatus();
}

absl::StatusOr<WantedMetrics> MetricsOf(const ProfileArguments& options, const TargetGpu& gpu) {
  using enum WantedMetrics::Scope;
  WantedMetrics wanted = {.selectors = options.blocks, .without_roofline = options.no_roof};
  if (options.set) {
    ASSIGN_OR_RETURN(wanted.selectors, MetricIdsOfSet(Lower(*options.set), gpu.gfx));
  }
  if (options.name) wanted.scope = options.roof_only ? kRooflineBlock : kBlocks;
  if (!wanted.selectors.empty() || options.no_roof) wanted.scope = kBlocks;
  return wanted;
}

}  // namespace

const FlagTable<ProfileArguments> kProfileFlags = {BindProfileFlags, FlagSpec::Use::kClient};

absl::StatusOr<ProfileRequest> ProfileRequest::Of(const ProfileArguments& given,
                                                  const Invocation& invocation) {
  const ProfileArguments options = WithSamplingFlag(given);
  RETURN_IF_ERROR(CheckCombinations(options));
  const OutputFormat format = invocation.output.format;
  ProfileRequest request = {
      .report_needs_output = format == OutputFormat::kJson || format == OutputFormat::kMarkdown,
      .quiet = invocation.output.quiet};
  ASSIGN_OR_RETURN(request.settings, SettingsOf(options, invocation));
  if (options.attach) RETURN_IF_ERROR(ChooseProcess(options, request));

  const bool is_workload = options.name && !options.output_folder;
  if (WantsCounters(options) || options.pc_sampling || is_workload || options.arch) {
    ASSIGN_OR_RETURN(request.gpu, ChooseTargetGpu(options.arch.value_or(""),
                                                  !request.settings.line.has_launcher()));
  }
  if (WantsCounters(options)) {
    ASSIGN_OR_RETURN(request.metrics, MetricsOf(options, request.gpu));
  }
  if (options.pc_sampling) {
    ASSIGN_OR_RETURN(request.settings.pc_sampling, SamplingOf(options, request.gpu));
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
  // A process's own rocprofv3 is run only as that process's user.
  if (!request.attached) {
    ASSIGN_OR_RETURN(request.dialect, AskProfiler(request.settings.profiler,
                                                  request.metrics ? request.gpu.gfx : ""));
  }
  return request;
}

std::string ProfileRequest::Folder() const {
  return settings.own_rank ? StrCat(job_folder, "/rank_", *settings.own_rank) : job_folder;
}

absl::StatusOr<CounterPlan> ProfileRequest::Plan(const RocprofDialect& learnt) const {
  if (learnt.is_rocm6 && settings.multiplex)
    return FailedPrecondition("--iteration-multiplexing needs the rocprofv3 of ROCm 7");
  if (learnt.is_rocm6 && settings.pc_sampling && settings.pc_sampling->stochastic)
    return FailedPrecondition("the rocprofv3 of ROCm 6 needs --pc-sampling-method host_trap");
  if (!metrics) return CounterPlan();
  ASSIGN_OR_RETURN(CounterPlan plan, PlanCounters(gpu, *metrics, learnt));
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
