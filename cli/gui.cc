#include "cli/gui.h"

#include <algorithm>
#include <map>

#include "base/strings.h"
#include "cli/mixed_worker.h"
#include "cli/stop_signals.h"
#include "cli/url_text.h"
#include "commands/client/connect.h"
#include "commands/client/console.h"
#include "commands/client/page_selection.h"
#include "commands/client/print_report.h"
#include "commands/computing_worker.h"
#include "commands/registry.h"
#include "commands/run_query.h"
#include "gateway/http/routes.h"
#include "gateway/web/page.h"
#include "ingest/read_source.h"
#include "shard/result_cache.h"
#include "store/tokens.h"

namespace purlin {
namespace {

// The GPU model and the panels of the command line hold for every view, unless the page's query
// says otherwise. The rest is the page's selection, which the user can see and change.
absl::Status KeepDescription(const Flags& command_line, const Command& command, Flags& query,
                             Source& source) {
  Flags kept;
  ASSIGN_OR_RETURN(const SourceOptions common, kSourceFlags.Read(command_line));
  ASSIGN_OR_RETURN(const AnalyzeFlags given, kAnalyzeFlags.Read(command_line));
  RETURN_IF_ERROR(kSourceFlags.Edit(kept, [&](SourceOptions& view) { view.arch = common.arch; }));
  RETURN_IF_ERROR(kAnalyzeFlags.Edit(
      kept, [&](AnalyzeFlags& view) { view.counters.panels = given.counters.panels; }));
  for (const auto& [name, values] : kept.all()) {
    const FlagSpec* flag = command.spec.FindFlag(name);
    if (flag == nullptr || query.all().contains(name)) continue;
    (flag->use == FlagSpec::Use::kPerSource ? source.flags : query).Add(name, values);
  }
  return absl::OkStatus();
}

// The page calls each source job:NAME, so that no request can name a path.
class LocalSite {
 public:
  explicit LocalSite(const Invocation& invocation) : invocation_(invocation) {}

  const std::vector<std::string>& names() const { return names_; }

  absl::Status Load(Progress* progress) {
    const std::vector<std::string> shown = ShownNames(invocation_.query.sources);
    for (const Source& source : invocation_.query.sources) {
      names_.push_back(StrCat(source.is_stored() ? "" : "job:", shown[names_.size()]));
      if (!source.is_stored()) {
        ASSIGN_OR_RETURN(LocalWorkload local, ReadSource(source, progress));
        local.workload.progress = nullptr;
        for (JobShards& job : local.workload.jobs) job.cache = std::make_shared<ScratchCache>();
        workloads_[ShownPath(names_.size() - 1)] = std::move(local.workload);
      } else if (server_ == nullptr) {
        ASSIGN_OR_RETURN(server_, Connect(invocation_.client));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Report> Answer(Query query) {
    if (query.command == "whoami") return Report();
    const Command* command = FindReportCommand(query.command);
    if (command == nullptr || query.sources.empty())
      return NotFound("this page shows only the sources that it was started with");
    for (Source& source : query.sources) {
      const size_t index = std::ranges::find(names_, source.ToString()) - names_.begin();
      if (index == names_.size())
        return NotFound("%s is not among the sources that this page was started with",
                        source.ToString());
      const Source& real = invocation_.query.sources[index];
      source.kind = real.is_stored() ? real.kind : Source::Kind::kPaths;
      source.name = real.is_stored() ? real.name : ShownPath(index);
      RETURN_IF_ERROR(
          KeepDescription(invocation_.query.ForSource(index).flags, *command, query.flags, source));
    }
    ComputingWorker computing([this](const Source& source) { return workloads_.at(source.name); });
    MixedWorker worker(computing, server_.get());
    return RunQuery(std::move(query), {.worker = worker, .jobs = server_.get()});
  }

 private:
  std::string ShownPath(size_t index) const {
    return names_[index].substr(std::string_view("job:").size());
  }

  const Invocation& invocation_;
  std::vector<std::string> names_;
  std::map<std::string, Workload> workloads_;
  std::unique_ptr<ServerApi> server_;
};

void AppendParameter(std::string_view name, std::string_view value, std::string& link) {
  StrAppend(&link, link.empty() || link.ends_with('?') ? "" : "&", name, "=", ForUrl(value));
}

std::vector<SelectionParameter> LinkedSelection(const Query& query, size_t source) {
  std::vector<SelectionParameter> parameters = SelectionOfSource(query, source);
  std::erase_if(parameters, [](const auto& each) { return each.name == "arch"; });
  return parameters;
}

std::vector<LocalSource> LocalSourcesOf(const Query& query, const std::vector<std::string>& names) {
  std::vector<LocalSource> sources(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    sources[i].name = names[i];
    for (const auto& [name, value] : LinkedSelection(query, i))
      AppendParameter(name, value, sources[i].selection);
  }
  return sources;
}

// The page gives a baseline the job's filters, so the link has only what it must have of its own.
void AppendBaseline(const std::vector<SelectionParameter>& baseline,
                    const std::vector<SelectionParameter>& job, std::string& link) {
  const auto values = [](std::vector<SelectionParameter> all, const std::string& name) {
    std::erase_if(all, [&](const SelectionParameter& each) { return each.name != name; });
    return all;
  };
  for (const auto& [name, value] : baseline) {
    // A kernel's number means another kernel in each source, and the page shares none of the rest.
    const bool own = name.starts_with("kernel") || name == "member" || name == "specs";
    if (own || values(baseline, name) != values(job, name))
      AppendParameter("baseline-" + name, value, link);
  }
  for (const std::string name : {"rank", "kernel", "dispatch", "gpu-id"}) {
    const bool lacks = values(baseline, name).empty() && !values(job, name).empty();
    if (lacks) AppendParameter("baseline-" + name, "all", link);
  }
}

// The first view, with the filters of the command line. Of several sources, the first is the
// baseline.
absl::StatusOr<std::string> FirstView(const Query& query, const std::vector<std::string>& names) {
  const size_t shown = names.size() > 1 ? 1 : 0;
  const std::vector<SelectionParameter> selection = LinkedSelection(query, shown);
  std::string link = "/job?";
  AppendParameter("source", names[shown], link);
  for (const auto& [name, value] : selection) AppendParameter(name, value, link);
  if (shown > 0) {
    AppendParameter("baseline", names[0], link);
    AppendBaseline(LinkedSelection(query, 0), selection, link);
  }
  ASSIGN_OR_RETURN(const AnalyzeFlags flags, kAnalyzeFlags.Read(query.flags));
  if (const Normalisation unit = flags.counters.normalisation; unit != Normalisation::kPerKernel)
    AppendParameter("unit", kNormalisationNames[static_cast<size_t>(unit)], link);
  for (const std::string& block : flags.counters.blocks)
    AppendParameter("block", Split(block, '.')[0], link);
  return link;
}

}  // namespace

absl::StatusOr<int> ServeGui(const Invocation& invocation, const GuiOptions& options) {
  if (invocation.query.sources.empty()) return InvalidArgument("--gui needs a source");
  const int64_t port = options.port.value_or(options.random_port ? 0 : 8050);
  StopSignals signals;
  signals.Release();
  LocalSite local(invocation);
  ProgressBar bar(invocation.output.quiet);
  RETURN_IF_ERROR(local.Load(bar.progress()));
  bar.Stop();
  ASSIGN_OR_RETURN(const std::string view, FirstView(invocation.query, local.names()));
  signals.Hold();

  const std::string token = NewToken();
  Site site = {.page = ServedPage(LocalSourcesOf(invocation.query, local.names())),
               .page_policy = PagePolicy()};
  site.answer = [&](const Credentials& credentials, const Query& query) -> absl::StatusOr<Report> {
    if (HashOfToken(credentials.authorization) != HashOfToken("Bearer " + token)) {
      return absl::UnauthenticatedError("this needs the token in the link that purlin printed");
    }
    return local.Answer(query);
  };
  const auto server =
      HttpServer::Start({"127.0.0.1", static_cast<int>(port)}, {}, RoutesOf(std::move(site)));
  if (!server.ok())
    return InvalidArgument("%s; give --gui another port, or --random-port",
                           MessageOf(server.status()));
  const int bound = (*server)->port();
  RETURN_IF_ERROR(WriteToStandardOutput(
      StrCat("http://127.0.0.1:", bound, "/#token=", token, "&", view, "\n")));
  PrintNote(
      absl::StrFormat("open that link; from another machine, first run ssh -L %d:127.0.0.1:%d "
                      "THIS_HOST. Ctrl-C stops it",
                      bound, bound));
  signals.Wait();
  return kExitDone;
}

}  // namespace purlin
