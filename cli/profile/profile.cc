#include "cli/profile/profile.h"

#include <filesystem>

#include "base/strings.h"
#include "base/times.h"
#include "cli/profile/record.h"
#include "cli/report_command.h"
#include "cli/service/commands.h"
#include "cli/service/push.h"
#include "commands/client/connect.h"
#include "commands/client/console.h"
#include "commands/client/print_report.h"
#include "gpu/chips.h"
#include "ingest/profile/child_process.h"
#include "proto/names.h"

namespace purlin {
namespace {

// The flags of `push`, or none without a server. A mistake in them shows before the program runs.
absl::StatusOr<std::optional<Flags>> PushFlagsOf(Flags client, const ProfileRequest& request) {
  if (!HasServer(client) && !client.Has("job")) return std::optional<Flags>();
  if (!client.Has("dry-run")) RETURN_IF_ERROR(ServerAccessOf(client).status());
  const LaunchLine& line = request.settings.line;
  if (!client.Has("job")) {
    const std::string program = std::filesystem::path(line.parts[0].program[0]).filename();
    client.Add("job", {StrCat(client.Text("name", program), "-", FormatMoment(NowMicros()))});
  }
  if (!client.Has("expected-ranks") && line.ranks)
    client.Add("expected-ranks", {StrCat(*line.ranks)});
  if (FindChip(client.Text("arch")) == nullptr) client.Remove("arch");
  RETURN_IF_ERROR(CheckName("job", client.Text("job")));
  RETURN_IF_ERROR(JobSettingsOf(client).status());
  return std::optional(std::move(client));
}

absl::Status Push(const std::string& folder, const Flags& flags) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect(flags));
  return PushSource(*server, {Source::Kind::kPaths, folder}, flags);
}

std::string PushLine(const std::string& folder, const Flags& flags) {
  CommandWords words = {"purlin", "push", folder};
  const Command push = PushCommand();
  for (const FlagSpec& flag : push.spec.flags) {
    if (!flags.Has(flag.key())) continue;
    const std::string name = StrCat("--", flag.key());
    if (flag.takes == FlagSpec::Takes::kNothing) words.push_back(name);
    for (const std::string& value : flags.Texts(flag.key()))
      words.insert(words.end(), {name, value});
  }
  return ShellLine(words);
}

absl::Status Analyse(const Recording& recording, const ProfileRequest& request,
                     const Invocation& invocation) {
  const Flags& client = invocation.client;
  const bool is_roofline = recording.plan.has_roofline;
  Invocation analysis = {.query = {.command = is_roofline ? "roofline" : "analyze",
                                   .sources = {{Source::Kind::kPaths, recording.folder}}},
                         .output = invocation.output,
                         .render_page = invocation.render_page};
  Flags& flags = analysis.query.flags;
  if (FindChip(client.Text("arch")) != nullptr) flags.Add("arch", {request.gpu.name});
  if (is_roofline) {
    flags.Add("dump");
    analysis.client.Add("plot").Add("stem", {std::filesystem::path(recording.folder) / "counters"});
  } else if (request.metrics) {
    // All blocks would fill many screens.
    const std::vector<std::string>& chosen = request.metrics->selectors;
    flags.Add("block", chosen.empty() ? std::vector<std::string>{"2"} : chosen);
  }
  return RunReportCommand(analysis).status();
}

absl::StatusOr<int> Profile(const Invocation& invocation) {
  const Flags& client = invocation.client;
  ASSIGN_OR_RETURN(const ProfileRequest request, ProfileRequest::Of(invocation));
  ASSIGN_OR_RETURN(const std::optional<Flags> push, PushFlagsOf(client, request));
  WarnOfUnusedName(invocation.output);
  if (!request.gpu.doubt.empty()) PrintWarning(request.gpu.doubt);
  if (client.Has("dry-run")) {
    ASSIGN_OR_RETURN(const std::string text, DescribeRuns(request));
    RETURN_IF_ERROR(WriteToStandardOutput(text));
    return kExitDone;
  }

  ASSIGN_OR_RETURN(const Recording recording, Record(request));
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
  const absl::Status analysed = Analyse(recording, request, invocation);
  if (!analysed.ok()) PrintError(StrCat(folder, " is recorded, but: ", MessageOf(analysed)));
  const absl::Status pushed = push ? Push(recording.folder, *push) : absl::OkStatus();
  if (!pushed.ok()) {
    PrintError(MessageOf(pushed));
    PrintNote(StrCat("nothing is lost; to try again: ", PushLine(recording.folder, *push)));
  }
  if (!request.quiet && request.metrics &&
      request.metrics->scope == WantedMetrics::Scope::kBlocks) {
    PrintNote(StrCat("purlin analyze ", folder, " shows all the metrics"));
  }
  return analysed.ok() && pushed.ok() ? kExitDone : kExitError;
}

}  // namespace

Command ProfileCommand() { return {ProfileSpec(), Profile}; }

}  // namespace purlin
