#include "cli/profile/torch.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>

#include "base/shell_words.h"
#include "base/strings.h"
#include "cli/agent/trace_facts.h"
#include "cli/report_command.h"
#include "commands/client/console.h"
#include "ingest/capture/local_capture.h"
#include "ingest/profile/launch_line.h"
#include "ingest/profile/recording_folder.h"
#include "proto/capture_limits.h"

namespace purlin {
namespace {

void BindTorchFlags(FlagSet& flags, TorchArguments& given) {
  flags.Add(
      "--torch", given.torch,
      "Record steps of an unchanged PyTorch program with its own profiler, and diagnose them");
  flags.Add("--steps", given.steps, "N", "With --torch, how many steps (default 5)")
      .Range(1, kMaxCaptureSteps);
  flags
      .Add("--after", given.after, "DURATION",
           "With --torch, once the program has run this long (default: at its first steps)")
      .Range(0, 3.2e11);
  flags.Add("--with-stack", given.with_stack,
            "With --torch, also record Python stacks and modules, which slows the host");
}

// Empty if it ended well.
std::string HowItFailed(int wait_status) {
  if (WIFSIGNALED(wait_status)) return StrCat("was ended by signal ", WTERMSIG(wait_status));
  return wait_status == 0 ? "" : StrCat("ended with status ", WEXITSTATUS(wait_status));
}

absl::Status DiagnoseFolder(const std::string& folder, const ProfileArguments& options,
                            const Invocation& invocation) {
  Invocation analysis = {
      .query = {.command = "diagnose", .sources = {{Source::Kind::kPaths, folder}}},
      .output = invocation.output,
      .render_page = invocation.render_page};
  RETURN_IF_ERROR(kSourceFlags.Edit(analysis.query.flags, [&](SourceOptions& source) {
    if (options.arch) source.arch = *options.arch;
  }));
  return RunReportCommand(analysis).status();
}

}  // namespace

const FlagTable<TorchArguments> kTorchFlags = {BindTorchFlags, FlagSpec::Use::kClient};

absl::Status CheckTorchFlags(const TorchArguments& torch, const Flags& client) {
  if (!torch.torch) {
    if (torch.steps || torch.after) return InvalidArgument("--steps and --after go with --torch");
    if (torch.with_stack) return InvalidArgument("--with-stack goes with --torch");
    return absl::OkStatus();
  }
  const std::vector<FlagSpec> of_push = kPushFlags.specs();
  for (const FlagSpec& flag : kProfileFlags.specs()) {
    const bool applies =
        flag.key() == "output-dir" || std::ranges::count(of_push, flag.key(), &FlagSpec::key) > 0;
    if (!applies && client.all().contains(std::string(flag.key())))
      return InvalidArgument("give --torch or --%s, not both", std::string(flag.key()));
  }
  return absl::OkStatus();
}

absl::StatusOr<int> ProfileTorch(
    const TorchArguments& torch, const ProfileArguments& options, const Invocation& invocation,
    const std::function<absl::Status(const std::string& folder, bool windowed)>& push) {
  const std::vector<std::string>& command = invocation.words;
  const std::string job_folder = options.output_folder.value_or("output");
  if (job_folder.empty()) return InvalidArgument("--output-dir is empty");
  // Each task of a launcher has a folder of its own, and the ranks that it recorded lie in that.
  const std::optional<int> task = OwnRank();
  ASSIGN_OR_RETURN(RecordingFolder folder,
                   RecordingFolder::Claim(task ? StrCat(job_folder, "/task", *task) : job_folder,
                                          !task && !options.output_folder));
  const OutputFormat format = invocation.output.format;
  const LocalCaptureOptions wanted = {
      .steps = static_cast<int>(torch.steps.value_or(LocalCaptureOptions().steps)),
      .detail = {.shapes = true, .stacks = torch.with_stack},
      .after = torch.after.value_or(Milliseconds(0)),
      .output_as_errors = format == OutputFormat::kJson || format == OutputFormat::kMarkdown,
      .inspect = [](const JobProcess&, const std::string& path) { return ReadTraceFacts(path); },
      .on_recorded =
          [](int64_t steps) {
            // Nobody waits to press Ctrl-C at a log, which holds the program's own output first.
            if (isatty(STDERR_FILENO) == 0) return;
            PrintNote(StrCat("purlin has recorded ", Counted(steps, "step"),
                             ". The diagnosis follows when the program ends, or after Ctrl-C"));
          }};
  const absl::StatusOr<LocalCapture> capture = CaptureLocally(command, folder.absolute(), wanted);
  if (!capture.ok() || !capture->recorded.ok()) folder.ReleaseIfUnused();
  RETURN_IF_ERROR(capture.status());

  absl::Status status = WithContext(capture->recorded, "nothing was recorded");
  if (!status.ok()) PrintError(MessageOf(status));
  for (const std::string& warning : capture->warnings) PrintWarning(warning);
  if (status.ok() && task == 0) {
    PrintNote(
        StrCat("purlin ran as one task of several, so it analyses and pushes nothing. Once "
               "all have ended, the job is in ",
               job_folder));
  }
  const std::string failure = HowItFailed(capture->wait_status);
  if (status.ok() && !task) {
    // What was recorded before a failure or Ctrl-C is sound, so it is shown all the same.
    status = DiagnoseFolder(folder.path(), options, invocation);
    if (!status.ok())
      PrintError(StrCat(ShellWord(folder.path()), " is recorded, but: ", MessageOf(status)));
    if (!invocation.output.quiet) PrintNote("the traces are in " + ShellWord(folder.path()));
    if (failure.empty()) status.Update(push(folder.path(), capture->is_window));
  }
  if (!failure.empty()) PrintError(StrCat(command[0], " ", failure));
  return status.ok() && failure.empty() ? kExitDone : kExitError;
}

}  // namespace purlin
