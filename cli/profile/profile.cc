#include "cli/profile/profile.h"

#include <filesystem>

#include "base/shell_words.h"
#include "base/strings.h"
#include "base/times.h"
#include "base/utf8.h"
#include "cli/profile/record.h"
#include "cli/profile/torch.h"
#include "cli/report_command.h"
#include "cli/service/commands.h"
#include "cli/service/push.h"
#include "commands/analyze/analyze_flags.h"
#include "commands/client/connect.h"
#include "commands/client/console.h"
#include "commands/client/print_report.h"
#include "commands/roofline/roofline_files.h"
#include "gpu/chips.h"
#include "ingest/profile/child_process.h"
#include "ingest/profile/metric_sets.h"
#include "proto/names.h"

namespace purlin {
namespace {

// Nothing if there is no server. A mistake in them shows before the program runs.
absl::StatusOr<std::optional<PushOptions>> PushOptionsOf(const ProfileArguments& options,
                                                         const ProfileRequest& request,
                                                         const Flags& client) {
  PushOptions push = options.push;
  if (!HasServer(client) && !push.job) return std::optional<PushOptions>();
  if (!options.dry_run) RETURN_IF_ERROR(ServerAccessOf(client).status());
  const LaunchLine& line = request.settings.line;
  if (!push.job) {
    const std::string program =
        request.attached ? Printable(request.attached->process.name)
                         : std::filesystem::path(line.parts[0].program[0]).filename().string();
    push.job = StrCat(options.name.value_or(program), "-", FormatMoment(NowMicros()));
  }
  push.quiet = request.quiet;
  if (request.attached) push.settings.windowed = true;
  if (push.settings.expected_ranks == 0) push.settings.expected_ranks = line.ranks.value_or(0);
  if (options.arch && FindChip(*options.arch) != nullptr) push.settings.arch = *options.arch;
  RETURN_IF_ERROR(CheckName("job", *push.job));
  RETURN_IF_ERROR(JobSettingsOf(push.settings).status());
  return std::optional(std::move(push));
}

// After a failure it prints the `purlin push` that tries again.
absl::Status PushRecording(const std::string& folder, const PushOptions& push, Flags client) {
  const absl::StatusOr<std::unique_ptr<ServerApi>> server = Connect(client);
  absl::Status pushed =
      server.ok() ? PushSource(**server, {Source::Kind::kPaths, folder}, push) : server.status();
  if (pushed.ok()) return pushed;
  PrintError(MessageOf(pushed));
  RETURN_IF_ERROR(kPushFlags.Edit(client, [&](PushOptions& options) { options = push; }));
  CommandWords words = {"purlin", "push", folder};
  const Command command = PushCommand();
  for (const FlagSpec& flag : command.spec.flags) {
    const auto given = client.all().find(flag.key());
    if (given == client.all().end()) continue;
    const std::string name = StrCat("--", flag.key());
    if (flag.takes == FlagSpec::Takes::kNothing) words.push_back(name);
    for (const std::string& value : given->second) words.insert(words.end(), {name, value});
  }
  PrintNote(StrCat("nothing is lost; to try again: ", ShellLine(words)));
  return pushed;
}

absl::Status Analyse(const Recording& recording, const ProfileArguments& options,
                     const ProfileRequest& request, const Invocation& invocation) {
  const RecordingSettings& settings = request.settings;
  const bool is_roofline = recording.plan.has_roofline;
  Invocation analysis = {.query = {.command = is_roofline ? "roofline" : "analyze",
                                   .sources = {{Source::Kind::kPaths, recording.folder}}},
                         .output = invocation.output,
                         .render_page = invocation.render_page};
  Flags& flags = analysis.query.flags;
  if (options.arch && FindChip(*options.arch) != nullptr) {
    RETURN_IF_ERROR(
        kSourceFlags.Edit(flags, [&](SourceOptions& source) { source.arch = request.gpu.name; }));
  }
  if (is_roofline) {
    RETURN_IF_ERROR(
        AskForRooflineFiles(std::filesystem::path(recording.folder) / "counters", analysis));
  } else if (request.metrics || settings.pc_sampling) {
    std::vector<std::string> shown = request.metrics.value_or(WantedMetrics()).selectors;
    // All blocks would fill many screens.
    if (request.metrics && shown.empty()) shown = {"2"};
    if (settings.pc_sampling) shown.emplace_back("21");
    RETURN_IF_ERROR(
        kAnalyzeFlags.Edit(flags, [&](AnalyzeFlags& analyze) { analyze.counters.blocks = shown; }));
  }
  return RunReportCommand(analysis).status();
}

std::string ListOfSets() {
  std::string text;
  for (const MetricSet& set : kMetricSets)
    absl::StrAppendFormat(&text, "%-23s%s\n", ToAbsl(set.name), ToAbsl(set.title));
  return text;
}

absl::StatusOr<int> ProfileWithPyTorch(const TorchArguments& torch, const ProfileArguments& options,
                                       const Invocation& invocation) {
  if (invocation.words.empty()) return InvalidArgument("name the program to run, after --");
  ProfileRequest request = {.quiet = invocation.output.quiet};
  request.settings.line.parts = {{.program = invocation.words}};
  ASSIGN_OR_RETURN(std::optional<PushOptions> push,
                   PushOptionsOf(options, request, invocation.client));
  WarnOfUnusedName(invocation.output);
  return ProfileTorch(torch, options, invocation, [&](const std::string& folder, bool windowed) {
    if (push && windowed) push->settings.windowed = true;
    return push ? PushRecording(folder, *push, invocation.client) : absl::OkStatus();
  });
}

absl::StatusOr<int> Profile(const Invocation& invocation) {
  ASSIGN_OR_RETURN(const ProfileArguments options, kProfileFlags.Read(invocation.client));
  if (options.list_sets) {
    RETURN_IF_ERROR(WriteToStandardOutput(ListOfSets()));
    return kExitDone;
  }
  ASSIGN_OR_RETURN(const TorchArguments torch, kTorchFlags.Read(invocation.client));
  RETURN_IF_ERROR(CheckTorchFlags(torch, invocation.client));
  if (torch.torch) return ProfileWithPyTorch(torch, options, invocation);
  ASSIGN_OR_RETURN(const ProfileRequest request, ProfileRequest::Of(options, invocation));
  ASSIGN_OR_RETURN(const std::optional<PushOptions> push,
                   PushOptionsOf(options, request, invocation.client));
  WarnOfUnusedName(invocation.output);
  if (!request.gpu.doubt.empty()) PrintWarning(request.gpu.doubt);
  if (options.dry_run) {
    ASSIGN_OR_RETURN(const std::string text, DescribeRuns(request));
    RETURN_IF_ERROR(WriteToStandardOutput(text));
    return kExitDone;
  }

  ASSIGN_OR_RETURN(const Recording recording, RecordRuns(request));
  if (request.settings.own_rank) {
    if (request.settings.own_rank == 0) {
      PrintNote(
          StrCat("purlin ran as one rank of several, so it analyses and pushes nothing. Once "
                 "all have ended, the job is in ",
                 request.job_folder));
    }
    return kExitDone;
  }
  // Neither failure keeps the other step from being tried.
  const std::string folder = ShellWord(recording.folder);
  const absl::Status analysed = Analyse(recording, options, request, invocation);
  if (!analysed.ok()) PrintError(StrCat(folder, " is recorded, but: ", MessageOf(analysed)));
  const absl::Status pushed =
      push ? PushRecording(recording.folder, *push, invocation.client) : absl::OkStatus();
  if (!request.quiet && request.metrics &&
      request.metrics->scope == WantedMetrics::Scope::kBlocks) {
    PrintNote(StrCat("purlin analyze ", folder, " shows all the metrics"));
  }
  if (!request.quiet && request.settings.torch_trace)
    PrintNote(StrCat("purlin analyze ", folder, " --list-torch-operators shows the operators"));
  return analysed.ok() && pushed.ok() ? kExitDone : kExitError;
}

}  // namespace

Command ProfileCommand() {
  CommandSpec spec = {
      .name = "profile",
      .summary = "Run a program under rocprofv3, analyse it, and push it if a server is set",
      .arguments = CommandSpec::Arguments::kWords,
      .arguments_help = "[FLAG...] -- [LAUNCHER... [--]] PROGRAM [ARGUMENT...]",
      .flags = kProfileFlags.specs(),
      .examples = {"purlin profile -- ./app input.dat",
                   "purlin profile --torch --steps 10 -- python train.py",
                   "purlin profile --arch MI300A --single-run -- srun -N 2 -n 8 ./app",
                   "purlin profile -n vcopy -b sol l2 -k vecCopy -- ./vcopy",
                   "purlin profile --attach 4711 --attach-duration-msec 5000",
                   "purlin profile --trace-only --job nightly-0412 -- mpirun -n 4 ./app"},
  };
  return {std::move(spec).With(kTorchFlags.specs()).With(kOutputFlags.specs()).With(ServerFlags()),
          Profile};
}

}  // namespace purlin
