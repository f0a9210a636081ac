#include <unistd.h>

#include <future>

#include "base/numbers.h"
#include "base/strings.h"
#include "cli/agent/commands.h"
#include "cli/agent/metrics_file.h"
#include "cli/log.h"
#include "cli/service/push.h"
#include "cli/stop_signals.h"
#include "commands/client/print_report.h"
#include "gpu/roofline_counters.h"

namespace purlin {
namespace {

absl::Status Watch(const Flags& flags) {
  StopSignals signals;
  ASSIGN_OR_RETURN(const AgentOptions options, AgentOptionsOf(flags));
  setenv("PURLIN_THREADS", StrCat(options.confinement.threads).c_str(), 1);
  std::atomic<bool> stop = false;
  MetricsFile metrics(flags.Text("metrics-file"));
  absl::StatusOr<std::unique_ptr<NodeAgent>> started = NodeAgent::Start(options, stop);
  // A spool that cannot even be made holds nothing to deliver, so there is only waiting to do.
  if (absl::IsResourceExhausted(started.status()) && !flags.Has("once"))
    Log(StrCat(MessageOf(started.status()), "; ", MessageOf(SpoolOnFullDisk())));
  while (absl::IsResourceExhausted(started.status()) && !flags.Has("once")) {
    pb::AgentState full;
    full.set_spool_full(true);
    metrics.Write(full);
    if (signals.WaitFor(options.pause)) return absl::OkStatus();
    started = NodeAgent::Start(options, stop);
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<NodeAgent> agent, std::move(started));
  const auto round = [&] {
    const bool more = agent->Round();
    metrics.Write(agent->totals());
    return more;
  };
  if (flags.Has("once")) {
    signals.Release();
    while (round()) {
    }
    return agent->backlog();
  }
  Log("watching, with the spool in " + options.spool_folder);
  std::promise<void> wake;
  std::future<void> rounds = std::async(std::launch::async, [&] {
    const std::future<void> woken = wake.get_future();
    while (!stop) {
      if (!round()) woken.wait_for(options.pause);
    }
  });
  const auto ended = [&](Milliseconds time) {
    return rounds.wait_for(time) == std::future_status::ready;
  };
  while (!signals.WaitFor(std::chrono::seconds(1)) && !ended({})) {
  }
  stop = true;
  wake.set_value();
  // A server that hangs must not keep the node from shutting down, and the spool loses nothing.
  if (!ended(std::chrono::seconds(10))) std::_Exit(kExitDone);
  rounds.get();
  return absl::OkStatus();
}

absl::Status PrintStatus(const Invocation& invocation) {
  if (!invocation.client.Has("spool"))
    return InvalidArgument("agent status needs the agent's --spool DIR or --config FILE");
  WarnOfUnusedName(invocation.output);
  const std::string part = invocation.words.size() > 1 ? invocation.words[1] : "";
  ASSIGN_OR_RETURN(const Report report, AgentStatus(invocation.client.Text("spool"), part));
  return PrintReport(report, invocation);
}

absl::Status PrintCounterGroups(const std::string& gfx) {
  std::string text;
  for (const auto& pass : RooflinePasses(Lower(gfx))) StrAppend(&text, Join(pass, " "), "\n");
  if (text.empty())
    return InvalidArgument("'%s' is not an architecture with a roofline, such as gfx942", gfx);
  return WriteToStandardOutput(text);
}

// See ingest/agent/confined.h.
absl::Status WorkConfined(std::span<const std::string> words) {
  const auto work = words.subspan(std::min(words.size(), kConfinementWords));
  if (work.size() == 3 && work[0] == "read") {
    RETURN_IF_ERROR(EnterConfinement(words));
    return WriteDraft(work[1], ParseInt(work[2]).value_or(0), {STDOUT_FILENO, "the spool"});
  }
  if (work.size() == 4 && work[0] == "verdict") {
    ASSIGN_OR_RETURN(const SpooledCapture spooled, SpooledCapture::Open(work[1]));
    RETURN_IF_ERROR(EnterConfinement(words));
    return WriteVerdictFile(spooled, work[2], work[3]);
  }
  return InvalidArgument("only the agent runs `agent confined`");
}

absl::Status Dispatch(const Invocation& invocation) {
  const std::span<const std::string> words = invocation.words;
  if (words.empty()) return Watch(invocation.client);
  if (words[0] == "status" && words.size() <= 2) return PrintStatus(invocation);
  if (words[0] == "counter-groups" && words.size() == 2) return PrintCounterGroups(words[1]);
  if (words[0] == "confined") return WorkConfined(words.subspan(1));
  return InvalidArgument(
      "agent takes `status [JOB]`, `counter-groups GFX` or only flags; a folder goes after "
      "--watch");
}

absl::StatusOr<int> RunAgent(const Invocation& invocation) {
  RETURN_IF_ERROR(Dispatch(invocation));
  return kExitDone;
}

}  // namespace

Command AgentCommand() {
  using enum FlagSpec::Takes;
  const auto flag = [](std::string_view name, std::string_view value, std::string_view help,
                       FlagSpec::Takes takes = kOne) {
    return FlagSpec{name, help, takes, value, FlagSpec::Use::kClient};
  };
  CommandSpec spec = {
      .name = "agent",
      .summary = "Watch a node's folders, and deliver the profiles that appear there",
      .arguments = CommandSpec::Arguments::kWords,
      .arguments_help = "[status [JOB] | counter-groups GFX]",
      .flags =
          {
              flag("--watch", "DIR",
                   "Each subfolder is a job, or the rank that its .purlin-env names; nothing "
                   "here is deleted",
                   kRepeated),
              flag("--capture-dir", "DIR",
                   "The same, but purlin's own: subfolders are DELETED once delivered"),
              flag("--spool", "DIR", "Where shards wait for the server"),
              flag("--config", "FILE",
                   "A YAML file of these flags, as NAME: VALUE; the command line wins"),
              flag("--once", "", "Deliver what is finished and end; an error if any is left",
                   kNothing),
              flag("--every", "DURATION", "How often to look (default 5s)"),
              flag("--settle", "DURATION",
                   "A plain folder is finished when unchanged for this long (default 1m)"),
              flag("--abandon-after", "DURATION",
                   "The same for a rank that never wrote .purlin-done (default 1h)"),
              flag("--keep-dropped", "DURATION",
                   "How long an undeliverable capture stays for inspection (default 1d)"),
              flag("--max-backoff", "DURATION",
                   "The longest pause after a failed delivery (default 24 times --every)"),
              flag("--spool-mb", "N", "The spool's limit; captures then wait (default 2000)"),
              flag("--capture-mb", "N",
                   "The limit of finished captures; the oldest then go (default 20000)"),
              flag("--memory-mb", "N", "Memory for reading one capture (default 1500)"),
              flag("--threads", "N", "Cores to use (default 1)"),
              flag("--read-time", "DURATION", "Time for reading one capture (default 30m)"),
              flag("--team-rule", "TEAM:KEY=PATTERN",
                   "By account, namespace, partition, cluster, user or group; the first that "
                   "matches wins, else --team",
                   kRepeated),
              flag("--page-url", "URL", "The web page's address; turns on verdicts for Slurm jobs"),
              flag("--metrics-file", "FILE",
                   "Keep the agent's metrics here, for the node exporter's textfile collector"),
              flag("--arch", "MODEL", "The GPU model, where the files do not settle it"),
          },
      .examples = {"purlin agent --watch ./profiles --spool ./spool --server 127.0.0.1:8051 "
                   "--token-file agent.token --settle 5s",
                   "purlin agent --config /etc/purlin/agent.yaml",
                   "purlin agent status 48213 --config /etc/purlin/agent.yaml"},
  };
  std::ranges::find(spec.flags, "--config", &FlagSpec::names)->use = FlagSpec::Use::kConfigFile;
  for (const FlagSpec& output : OutputFlags()) {
    if (output.key().starts_with("output-")) spec.flags.push_back(output);
  }
  return {std::move(spec).With(JobSettingFlags()).With(ServerFlags()), RunAgent};
}

}  // namespace purlin
