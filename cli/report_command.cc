#include "cli/report_command.h"

#include <set>

#include "base/query_control.h"
#include "cli/gui.h"
#include "cli/mixed_worker.h"
#include "commands/client/connect.h"
#include "commands/client/console.h"
#include "commands/client/print_report.h"
#include "commands/common_flags.h"
#include "commands/computing_worker.h"
#include "commands/registry.h"
#include "commands/run_query.h"
#include "ingest/read_source.h"

namespace purlin {
namespace {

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
  if (invocation.answer) return *invocation.answer;
  const Query& query = invocation.query;
  const size_t stored = std::ranges::count_if(query.sources, &Source::is_stored);
  std::unique_ptr<ServerApi> server;
  if (stored > 0 || invocation.needs_server) {
    ASSIGN_OR_RETURN(server, Connect(invocation.client));
    if (stored == query.sources.size()) return AskServer(*server, query);
  }
  LocalSources local(progress, invocation.output.quiet, invocation.inputs);
  ComputingWorker computing([&](const Source& source) { return local.Load(source); });
  MixedWorker worker(computing, server.get());
  return RunQuery(query, {.worker = worker, .jobs = server.get()});
}

}  // namespace

absl::StatusOr<int> RunReportCommand(const Invocation& invocation) {
  const Command& command = *FindReportCommand(invocation.query.command);
  ASSIGN_OR_RETURN(const GuiOptions gui, kGuiFlags.Read(invocation.client));
  if (gui.serve) return ServeGui(invocation, gui);
  Invocation prepared = invocation;
  prepared.needs_server = command.spec.needs_server;
  if (prepared.output.format == OutputFormat::kHtml && command.prepare_for_page != nullptr) {
    RETURN_IF_ERROR(command.prepare_for_page(prepared.query.flags));
  }
  if (command.prepare != nullptr) RETURN_IF_ERROR(command.prepare(prepared));
  WarnOfUnusedName(prepared.output);

  ASSIGN_OR_RETURN(const std::optional<Milliseconds> limit, kTimeoutFlag.Read(prepared.client));
  QueryControl query;
  if (limit) query.LimitTime(*limit);
  const QueryControl::Scope scope(&query);
  ProgressBar bar(prepared.output.quiet, query.progress());
  absl::StatusOr<Report> answer = AnswerQuery(prepared, bar.progress());
  // A reader that was stopped may have gone on without a part of its file, or blamed the file.
  RETURN_IF_ERROR(CheckCancelled());
  ASSIGN_OR_RETURN(Report report, std::move(answer));
  if (command.write_files != nullptr) RETURN_IF_ERROR(command.write_files(report, prepared));
  bar.Stop();
  RETURN_IF_ERROR(PrintReport(report, prepared));
  return report.exit_status;
}

}  // namespace purlin
