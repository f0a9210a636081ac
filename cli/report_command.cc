#include "cli/report_command.h"

#include <map>
#include <set>

#include "analysis/compare/compare.h"
#include "cli/gui.h"
#include "cli/mixed_worker.h"
#include "commands/analyze/analyze_files.h"
#include "commands/client/connect.h"
#include "commands/client/console.h"
#include "commands/client/html_output.h"
#include "commands/client/print_report.h"
#include "commands/compare/check_steps.h"
#include "commands/computing_worker.h"
#include "commands/report/trace_report_files.h"
#include "commands/roofline/roofline_files.h"
#include "commands/run_query.h"
#include "commands/simulate/simulate_steps.h"
#include "ingest/read_source.h"

namespace purlin {
namespace {

// What a command does on this machine around its query. Either may be null.
struct ClientSteps {
  // Before the query: may ask it for the tables that a client's flag needs.
  absl::Status (*prepare)(Invocation& invocation) = nullptr;
  // Before printing: writes the command's own files, and may take their tables out of the report.
  absl::Status (*write_files)(Report& report, const Invocation& invocation) = nullptr;
};

ClientSteps ClientStepsOf(std::string_view command) {
  static const std::map<std::string_view, ClientSteps> steps = {
      {"roofline", {PrepareRoofline, WriteRooflineFiles}},
      {"analyze", {PrepareAnalyze, WriteAnalyzeFiles}},
      {"report", {PrepareTraceReport, WriteTraceReportFiles}},
      {"forecast", {PrepareForecast}},
      {"check", {AwaitCandidate}},
      {"simulate", {PrepareSimulate, WriteGpuFiles}},
  };
  const auto found = steps.find(command);
  return found == steps.end() ? ClientSteps() : found->second;
}

// Reads local sources. The latest is kept, since a command may ask about one source many times.
class LocalSources {
 public:
  LocalSources(Progress* progress, bool quiet, InputFiles& inputs)
      : progress_(progress), quiet_(quiet), inputs_(inputs) {}

  absl::StatusOr<Workload> Load(const Source& source) {
    if (!workload_ || source.kind != source_.kind || source.name != source_.name ||
        source.more_paths != source_.more_paths) {
      workload_.reset();
      ASSIGN_OR_RETURN(LocalWorkload local, ReadSource(source, progress_));
      for (const std::string& note : local.notes) {
        if (!quiet_ && noted_.insert(note).second) PrintNote(note);
      }
      inputs_.Add(source.name);
      for (const std::string& path : source.more_paths) inputs_.Add(path);
      for (const auto& files : local.files) {
        for (const auto& [shard, file] : files) inputs_.Add(file.location);
      }
      local.workload.progress = progress_;
      workload_ = std::move(local.workload);
      source_ = source;
    }
    return *workload_;
  }

 private:
  Progress* progress_;
  bool quiet_;
  InputFiles& inputs_;
  std::set<std::string> noted_;
  Source source_;
  std::optional<Workload> workload_;
};

// `progress` must outlive the report's streamed tables.
absl::StatusOr<Report> AnswerQuery(Invocation& invocation, Progress* progress) {
  const Query& query = invocation.query;
  const size_t stored = std::ranges::count_if(query.sources, &Source::is_stored);
  std::unique_ptr<ServerApi> server;
  if (stored > 0 || (query.sources.empty() && query.flags.Has("host")) ||
      FindQueryCommand(query.command)->needs_server) {
    ASSIGN_OR_RETURN(server, Connect(invocation.client));
    if (stored == query.sources.size()) return server->Answer(query);
  }
  LocalSources local(progress, invocation.client.Has("quiet"), invocation.inputs);
  ComputingWorker computing([&](const Source& source) { return local.Load(source); });
  MixedWorker worker(computing, server.get());
  return RunQuery(query, {.worker = worker, .jobs = server.get()});
}

}  // namespace

absl::StatusOr<int> RunReportCommand(const Invocation& invocation) {
  const ClientSteps steps = ClientStepsOf(invocation.query.command);
  if (invocation.client.Has("gui")) return ServeGui(invocation);
  Invocation prepared = invocation;
  if (prepared.client.Text("output-format") == "html") PrepareForPage(prepared.query);
  const absl::Status ready = steps.prepare != nullptr ? steps.prepare(prepared) : absl::OkStatus();
  if (absl::IsDeadlineExceeded(ready)) {
    RETURN_IF_ERROR(PrintReport(CannotJudge(MessageOf(ready)), prepared));
    return kCannotJudge;
  }
  RETURN_IF_ERROR(ready);
  RETURN_IF_ERROR(CheckOutputFlags(prepared));

  ProgressBar bar(prepared.client.Has("quiet"));
  ASSIGN_OR_RETURN(Report report, AnswerQuery(prepared, bar.progress()));
  if (steps.write_files != nullptr) RETURN_IF_ERROR(steps.write_files(report, prepared));
  bar.Stop();
  RETURN_IF_ERROR(PrintReport(report, prepared));
  return report.exit_status;
}

}  // namespace purlin
