#include <unistd.h>

#include <future>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "cli/agent/commands.h"
#include "cli/agent/metrics_file.h"
#include "cli/agent/options.h"
#include "cli/agent/trace_facts.h"
#include "cli/log.h"
#include "cli/stop_signals.h"
#include "commands/client/print_report.h"
#include "gpu/roofline_counters.h"

namespace purlin {
namespace {

absl::Status Watch(const AgentArguments& given, const Flags& client) {
  StopSignals signals;
  ASSIGN_OR_RETURN(AgentOptions options, AgentOptionsOf(given, client));
  setenv("PURLIN_THREADS", StrCat(options.reader_limits.threads).c_str(), 1);
  std::atomic<bool> stop = false;
  if (options.recording)
    options.recording->inspect = InspectInReaderProcess(options.reader_limits, stop);
  MetricsFile metrics(given.metrics_file);
  absl::StatusOr<std::unique_ptr<NodeAgent>> started = NodeAgent::Start(options, stop);
  // A spool that cannot even be made holds nothing to deliver, so there is only waiting to do.
  if (absl::IsResourceExhausted(started.status()) && !given.once)
    Log(StrCat(MessageOf(started.status()), "; ", MessageOf(SpoolOnFullDisk())));
  while (absl::IsResourceExhausted(started.status()) && !given.once) {
    pb::AgentState full;
    full.set_spool_full(true);
    metrics.Write(full);
    if (signals.WaitFor(options.pause)) return absl::OkStatus();
    started = NodeAgent::Start(options, stop);
  }
  ASSIGN_OR_RETURN(std::unique_ptr<NodeAgent> agent, std::move(started));
  const auto round = [&] {
    const bool more = agent->Round();
    metrics.Write(agent->totals());
    return more;
  };
  if (given.once) {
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
    // Here, since this too may wait for a server.
    agent.reset();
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

absl::Status PrintStatus(const std::string& spool_folder, const Invocation& invocation) {
  if (spool_folder.empty())
    return InvalidArgument("agent status needs the agent's --spool DIR or --config FILE");
  WarnOfUnusedName(invocation.output);
  const std::string part = invocation.words.size() > 1 ? invocation.words[1] : "";
  ASSIGN_OR_RETURN(const Report report, AgentStatus(spool_folder, part));
  return PrintReport(report, invocation);
}

absl::Status PrintCounterGroups(const std::string& gfx) {
  std::string text;
  for (const auto& pass : RooflinePasses(Lower(gfx))) StrAppend(&text, Join(pass, " "), "\n");
  if (text.empty())
    return InvalidArgument("'%s' is not an architecture with a roofline, such as gfx942", gfx);
  return WriteToStandardOutput(text);
}

// See ingest/agent/reader_process.h.
absl::Status WorkAsReader(std::span<const std::string> words) {
  const auto work = words.subspan(std::min(words.size(), kReaderSetupWords));
  if (work.size() == 3 && (work[0] == "read" || work[0] == "read-rank")) {
    RETURN_IF_ERROR(EnterReaderProcess(words));
    return WriteSpoolEntry(work[1], ParseInt(work[2]).value_or(0), work[0] == "read-rank",
                           {STDOUT_FILENO, "the spool"});
  }
  if (work.size() == 2 && work[0] == "inspect") {
    RETURN_IF_ERROR(EnterReaderProcess(words));
    return WriteToStandardOutput(TraceFactsText(ReadTraceFacts(work[1])));
  }
  if (work.size() == 4 && work[0] == "verdict") {
    ASSIGN_OR_RETURN(const SpooledCapture spooled, SpooledCapture::Open(work[1]));
    RETURN_IF_ERROR(EnterReaderProcess(words));
    return WriteVerdictFile(spooled, work[2], work[3]);
  }
  return InvalidArgument("only the agent runs `agent confined`");
}

absl::Status Dispatch(const Invocation& invocation) {
  const std::span<const std::string> words = invocation.words;
  ASSIGN_OR_RETURN(const AgentArguments given, kAgentFlags.Read(invocation.client));
  if (words.empty()) return Watch(given, invocation.client);
  if (words[0] == "status" && words.size() <= 2)
    return PrintStatus(given.agent.spool_folder, invocation);
  if (words[0] == "counter-groups" && words.size() == 2) return PrintCounterGroups(words[1]);
  if (words[0] == "confined") return WorkAsReader(words.subspan(1));
  return InvalidArgument(
      "agent takes `status [JOB]`, `counter-groups GFX` or only flags; a folder goes after "
      "--watch");
}

absl::StatusOr<int> RunAgent(const Invocation& invocation) {
  TuneAllocator(ProcessKind::kService);
  RETURN_IF_ERROR(Dispatch(invocation));
  return kExitDone;
}

}  // namespace

Command AgentCommand() {
  CommandSpec spec = {
      .name = "agent",
      .summary = "Record a node's running jobs, and deliver the profiles in its folders",
      .arguments = CommandSpec::Arguments::kWords,
      .arguments_help = "[status [JOB] | counter-groups GFX]",
      .flags = kAgentFlags.specs(),
      .examples = {"purlin agent --watch ./profiles --spool ./spool --server 127.0.0.1:8051 "
                   "--token-file agent.token --settle 5s",
                   "purlin agent --config /etc/purlin/agent.yaml",
                   "purlin agent status 48213 --config /etc/purlin/agent.yaml"},
  };
  for (const FlagSpec& output : OutputFlags()) {
    if (output.key().starts_with("output-")) spec.flags.push_back(output);
  }
  return {std::move(spec).With(ServerFlags()), RunAgent};
}

}  // namespace purlin
