#include "cli/profile/request.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/strings.h"
#include "cli/service/push.h"
#include "ingest/profile/child_process.h"

namespace purlin {
namespace {

absl::Status CheckCombinations(const Flags& client) {
  for (const auto& [flag, others] :
       {std::pair("trace-only", "block roof-only single-run kernel dispatch"),
        {"roof-only", "block no-roof"},
        // A kernel trace of that run would pass for one taken without counters.
        {"single-run", "runtime-trace"}}) {
    for (const std::string_view other : SplitWords(others)) {
      if (client.Has(flag) && client.Has(other)) {
        return InvalidArgument("give --%s or --%s, not both", flag, other);
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> IterationsOf(const Flags& client) {
  std::vector<std::string> ranges = client.Texts("dispatch");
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

absl::StatusOr<RecordingSettings> SettingsOf(const Invocation& invocation) {
  const Flags& client = invocation.client;
  RecordingSettings settings = {.profiler = FindRocmProgram("rocprofv3"),
                                .single_run = client.Has("single-run"),
                                .runtime_trace = client.Has("runtime-trace"),
                                .kokkos_trace = client.Has("kokkos-trace"),
                                .kernels = client.Texts("kernel")};
  ASSIGN_OR_RETURN(settings.line, SplitLaunchLine(invocation.words));
  ASSIGN_OR_RETURN(settings.iterations, IterationsOf(client));
  if (std::ranges::count(settings.kernels, "") > 0) return InvalidArgument("--kernel is empty");
  if (!settings.line.has_launcher()) settings.own_rank = OwnRank();
  // A launcher's nodes may have what this machine lacks.
  if (!settings.line.has_launcher() && !client.Has("dry-run")) {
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

WantedMetrics MetricsOf(const Flags& client) {
  using enum WantedMetrics::Scope;
  WantedMetrics wanted = {.without_roofline = client.Has("no-roof")};
  for (const std::string& list : client.Texts("block")) {
    for (const std::string_view block : Split(list, ',')) wanted.selectors.emplace_back(block);
  }
  if (client.Has("name")) wanted.scope = client.Has("roof-only") ? kRooflineBlock : kBlocks;
  if (client.Has("block") || client.Has("no-roof")) wanted.scope = kBlocks;
  return wanted;
}

}  // namespace

absl::StatusOr<ProfileRequest> ProfileRequest::Of(const Invocation& invocation) {
  const Flags& client = invocation.client;
  RETURN_IF_ERROR(CheckCombinations(client));
  const std::string format = client.Text("output-format");
  ProfileRequest request = {.report_needs_output = format == "json" || format == "md",
                            .quiet = client.Has("quiet")};
  ASSIGN_OR_RETURN(request.settings, SettingsOf(invocation));
  if (!client.Has("trace-only")) request.metrics = MetricsOf(client);

  const bool is_workload = client.Has("name") && !client.Has("output-dir");
  if (request.metrics || is_workload || client.Has("arch")) {
    ASSIGN_OR_RETURN(request.gpu,
                     ChooseTargetGpu(client.Text("arch"), !request.settings.line.has_launcher()));
  }
  const std::string name = client.Text("name");
  if (is_workload && (name.empty() || name == "." || name == ".." || Contains(name, "/"))) {
    return InvalidArgument("--name '%s' cannot name a folder in workloads/; -o takes a path", name);
  }
  request.job_folder = is_workload ? StrCat("workloads/", name, "/", request.gpu.name)
                                   : client.Text("output-dir", "output");
  if (request.job_folder.empty()) return InvalidArgument("--output-dir is empty");
  // Ranks that each run purlin could not agree on a number.
  request.may_number_folder =
      !is_workload && !client.Has("output-dir") && !request.settings.own_rank;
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

CommandSpec ProfileSpec() {
  using enum FlagSpec::Takes;
  using enum FlagSpec::Use;
  CommandSpec spec = {
      .name = "profile",
      .summary = "Run a program under rocprofv3, analyse it, and push it if a server is set",
      .arguments = CommandSpec::Arguments::kWords,
      .arguments_help = "[FLAG...] -- [LAUNCHER... [--]] PROGRAM [ARGUMENT...]",
      .flags =
          {
              {"-o,--output-dir,--output-directory,-p,--path",
               "A new or empty folder (default: output, then output_2 and so on)", kOne, "DIR"},
              {"--arch", "The GPU model or architecture (default: the one that rocminfo lists)",
               kOne, "MODEL"},
              {"-n,--name", "Collect every metric block, into workloads/NAME/GPU", kOne, "NAME"},
              {"-b,--block", "Collect these blocks, tables or metrics, by ID, alias or name", kMany,
               "ID"},
              {"--roof-only", "Collect only the roofline, which is the default without -n"},
              {"--no-roof", "Collect the metric blocks without the roofline"},
              {"-k,--kernel", "Count only in kernels whose name contains one of these", kMany,
               "TEXT"},
              {"-d,--dispatch", "Count only in these launches of each kernel, from 1: 3 or 5:9",
               kMany, "N"},
              {"--trace-only", "Run once, for times alone"},
              {"--single-run", "Run once, with a different counter group in each rank"},
              {"--runtime-trace", "Also trace HIP calls, ranges, copies and RCCL"},
              {"--kokkos-trace", "Name kernels and ranges after their Kokkos labels"},
              {"--dry-run", "Print the commands, and run and write nothing"},
              {"--job", "The name to push under (default: the workload or program, and the time)",
               kOne, "NAME"},
              {"--wait", "Return when the server has stored the result"},
              {"--replace", "Take the job's name from whatever job has it"},
          },
      .examples = {"purlin profile -- ./app input.dat",
                   "purlin profile --arch MI300A --single-run -- srun -N 2 -n 8 ./app",
                   "purlin profile -n vcopy -b sol l2 -k vecCopy -- ./vcopy",
                   "purlin profile --trace-only --job nightly-0412 -- mpirun -n 4 ./app"},
  };
  for (FlagSpec& flag : spec.flags) flag.use = kClient;
  std::ranges::copy_if(OutputFlags(), std::back_inserter(spec.flags),
                       [](const FlagSpec& flag) { return flag.use == kClient; });
  return std::move(spec).With(JobSettingFlags()).With(ServerFlags());
}

}  // namespace purlin
