#include "cli/service/push.h"

#include <utility>

#include "analysis/summary/summary.h"
#include "base/retry.h"
#include "base/strings.h"
#include "base/times.h"
#include "cli/service/commands.h"
#include "commands/client/connect.h"
#include "commands/client/console.h"
#include "commands/remote_worker.h"
#include "ingest/delivery.h"
#include "ingest/read_source.h"
#include "proto/names.h"
#include "store/tokens.h"

namespace purlin {
namespace {

using enum FlagSpec::Takes;
using enum FlagSpec::Use;

// Long enough for a server to restart, or for a cluster to pass a task on.
constexpr std::chrono::seconds kPatience(20);

absl::StatusOr<pb::Existing> ExistingOf(const Flags& client) {
  if (client.Has("add") && client.Has("replace"))
    return InvalidArgument("give --add or --replace, not both");
  return client.Has("add") ? pb::ADD : client.Has("replace") ? pb::REPLACE : pb::REFUSE;
}

absl::Status GiveRank(const Flags& client, JobShards& job) {
  if (!client.Has("rank")) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int64_t rank, client.Int("rank", 0, 0, kMaxRanks - 1));
  if (job.ranks.size() != 1)
    return InvalidArgument("--rank numbers the files of one process, and these are of %d",
                           job.ranks.size());
  job.ranks[0].rank = static_cast<int>(rank);
  return absl::OkStatus();
}

struct Pushed {
  std::string name;
  pb::OpenJobResponse opened;
  size_t ranks = 0;
};

absl::StatusOr<Pushed> PushJob(ServerApi& server, const Delivery& delivery, Progress* progress) {
  Pushed pushed = {delivery.request.name()};
  const auto send = [&] {
    progress->Begin("Sending", 0);
    return SendShards(server, delivery, progress);
  };
  const auto stored_some = [&] { return progress->fraction() > 0; };
  ASSIGN_OR_RETURN(pushed.opened, Retrying(kPatience, send, stored_some));
  RETURN_IF_ERROR(Retrying(kPatience, [&] { return server.SealJob(pushed.opened.target()); }));
  return pushed;
}

absl::Status AwaitMerge(ServerApi& server, const Pushed& pushed) {
  pb::WaitJobResponse state;
  while (!state.merged()) {
    ASSIGN_OR_RETURN(state,
                     Retrying(kPatience, [&] { return server.WaitJob(pushed.opened.target()); }));
  }
  // An agent's token may not read the job.
  if (!state.has_job()) return absl::OkStatus();
  pb::SourceSummary::Job job;
  ASSIGN_OR_RETURN(*job.mutable_summary(),
                   Retrying(kPatience, [&] { return server.ReadSummary(state.job()); }));
  for (const std::string& warning : WarningsOf(job))
    PrintWarning(StrCat(pushed.name, ": ", warning));
  return absl::OkStatus();
}

pb::PutBundleRequest BundleOf(const std::string& name, const Workload& workload,
                              pb::Existing existing) {
  pb::PutBundleRequest request;
  request.set_existing(existing);
  pb::BundleRecord& bundle = *request.mutable_bundle();
  bundle.set_name(name);
  bundle.mutable_warnings()->Add(workload.warnings.begin(), workload.warnings.end());
  for (const JobShards& job : workload.jobs) {
    pb::BundleRecord::Member& member = *bundle.add_members();
    member.set_name(job.name);
    member.set_job(StrCat(name, "/", job.name));
    member.set_weight(1);
    request.add_keep_weights(member.job());
  }
  return request;
}

// The answer to `whoami`. The first failure is noted, so that nobody stares at a silent terminal.
absl::StatusOr<Report> AwaitServer(ServerApi& server, bool quiet) {
  return Retrying(kPatience, [&] {
    absl::StatusOr<Report> caller = AskServer(server, {.command = "whoami"});
    if (MayPass(caller.status()) && !std::exchange(quiet, true))
      PrintNote(StrCat("no server answers yet; trying for ", kPatience.count(), " s"));
    return caller;
  });
}

bool IsAgent(const Report& whoami) {
  const Table* table = whoami.FindTable("caller");
  return table != nullptr && !table->rows.empty() &&
         table->At(table->rows[0], "Role").text() == NameOfRole(pb::TokenRecord::AGENT);
}

void NotePushed(const Pushed& pushed, bool merged) {
  const std::string subject = StrCat("job:", pushed.name);
  if (!pushed.opened.changed()) return PrintNote(subject + " has all of this already");
  PrintNote(StrCat("sent ", Counted(pushed.opened.wanted_size(), "shard"), " of ",
                   Counted(static_cast<int64_t>(pushed.ranks), "rank"), "; ", subject,
                   merged ? " is ready" : " is being merged"));
}

absl::StatusOr<int> Push(const Invocation& invocation) {
  const Flags& client = invocation.client;
  Source source;
  if (client.Has("directory") && client.Has("bundle") && invocation.words.empty() &&
      !client.Has("job")) {
    source = {Source::Kind::kBundleFolder, client.Text("directory")};
  } else if (!invocation.words.empty() && client.Has("job") && !client.Has("directory") &&
             !client.Has("bundle")) {
    source = {Source::Kind::kPaths,
              invocation.words[0],
              {invocation.words.begin() + 1, invocation.words.end()}};
  } else {
    return InvalidArgument("push takes PATH --job NAME, or -D DIR --bundle NAME");
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect(client));
  RETURN_IF_ERROR(PushSource(*server, source, client));
  return kExitDone;
}

}  // namespace

std::vector<FlagSpec> JobSettingFlags() {
  static const std::vector<FlagSpec> flags = {
      {"--label", "A label of the job; `series` marks jobs that should be alike", kRepeated,
       "NAME=VALUE", kClient},
      {"--expected-ranks", "How many ranks the job had, so that missing ones are noticed", kOne,
       "N", kClient},
      {"--gpu-hours", "The job's allocation, of which the profile is a sample", kOne, "HOURS",
       kClient},
      {"--windowed", "The clock cut the recording from a longer run, so its length says nothing",
       kNothing, "", kClient},
  };
  return flags;
}

absl::StatusOr<pb::JobSettings> JobSettingsOf(const Flags& client) {
  pb::JobSettings settings;
  for (const std::string& text : client.Texts("label")) {
    ASSIGN_OR_RETURN(const pb::Property label, ParseLabel(text));
    SetProperty(*settings.mutable_labels(), label.name(), label.value());
  }
  settings.set_arch(client.Text("arch"));
  ASSIGN_OR_RETURN(const int64_t ranks, client.Int("expected-ranks", 0, 1, kMaxRanks));
  settings.set_expected_ranks(static_cast<int>(ranks));
  ASSIGN_OR_RETURN(const double hours, client.Number("gpu-hours", 0));
  settings.set_gpu_hours(hours);
  settings.set_windowed(client.Has("windowed"));
  if (client.Has("time")) {
    ASSIGN_OR_RETURN(const int64_t time, ParseMoment(client.Text("time")));
    settings.set_time(time);
  }
  RETURN_IF_ERROR(CheckSettings(settings));
  return settings;
}

absl::Status PushSource(ServerApi& server, const Source& source, const Flags& client) {
  const bool is_bundle = source.kind == Source::Kind::kBundleFolder;
  const std::string name = client.Text(is_bundle ? "bundle" : "job");
  RETURN_IF_ERROR(CheckName(is_bundle ? "bundle" : "job", name));
  ASSIGN_OR_RETURN(pb::JobSettings settings, JobSettingsOf(client));
  ASSIGN_OR_RETURN(const pb::Existing existing, ExistingOf(client));
  // A wrong address or token shows before gigabytes are read.
  const bool quiet = client.Has("quiet");
  ASSIGN_OR_RETURN(const Report caller, AwaitServer(server, quiet));
  if (existing == pb::ADD && settings.ByteSizeLong() > 0 && IsAgent(caller)) {
    PrintWarning(
        "with an agent's token, labels and settings that the job has already stay, and a job that "
        "no agent began takes no new ones");
  }

  ProgressBar bar(quiet);
  ASSIGN_OR_RETURN(LocalWorkload local, ReadSource(source, bar.progress()));
  for (const std::string& note : quiet ? std::vector<std::string>() : local.notes) PrintNote(note);
  for (const std::string& warning : local.workload.warnings) {
    PrintWarning(warning);
    if (!is_bundle) settings.add_warnings(warning);
  }
  pb::PutBundleRequest bundle = BundleOf(name, local.workload, existing);
  bundle.set_dry_run(true);
  const auto put_bundle = [&] { return server.PutBundle(bundle); };
  if (is_bundle) RETURN_IF_ERROR(Retrying(kPatience, put_bundle));

  std::vector<Pushed> all;
  for (size_t i = 0; i < local.workload.jobs.size(); ++i) {
    JobShards& job = local.workload.jobs[i];
    RETURN_IF_ERROR(GiveRank(client, job));
    ASSIGN_OR_RETURN(Delivery delivery, PrepareDelivery(job, local.files[i], bar.progress()));
    delivery.request.set_name(is_bundle ? bundle.bundle().members(static_cast<int>(i)).job()
                                        : name);
    delivery.request.set_existing(existing);
    delivery.request.set_ranks_given(client.Has("rank"));
    *delivery.request.mutable_settings() = settings;
    ASSIGN_OR_RETURN(all.emplace_back(), PushJob(server, delivery, bar.progress()));
    all.back().ranks = job.ranks.size();
  }
  bundle.set_dry_run(false);
  if (is_bundle) RETURN_IF_ERROR(Retrying(kPatience, put_bundle));
  bar.progress()->Begin("Merging", std::ssize(all));
  for (const Pushed& pushed : all) {
    if (client.Has("wait")) RETURN_IF_ERROR(AwaitMerge(server, pushed));
    bar.progress()->Advance(1);
    if (!quiet) NotePushed(pushed, client.Has("wait"));
  }
  return absl::OkStatus();
}

Command PushCommand() {
  return {
      CommandSpec{
          .name = "push",
          .summary = "Read a profile here, and store it on the server as a job",
          .arguments = CommandSpec::Arguments::kWords,
          .arguments_help = "PATH... --job NAME",
          .flags =
              {
                  {"--job", "The job's name", kOne, "NAME", kClient},
                  {"-D,--directory", "Push each subfolder as a job, named BUNDLE/SUBFOLDER", kOne,
                   "DIR", kClient},
                  {"--bundle", "The name of the bundle of those jobs", kOne, "NAME", kClient},
                  {"--wait", "Return when the result is stored, and print the job's warnings",
                   kNothing, "", kClient},
                  {"--add", "Add late ranks, further passes or labels to the job", kNothing, "",
                   kClient},
                  {"--replace", "Take the name from whatever job has it", kNothing, "", kClient},
                  {"--rank", "The files are those of this rank", kOne, "N", kClient},
                  {"--time", "When the job ran (default: now)", kOne, "RFC3339", kClient},
                  {"--arch", "The GPU model, where the files do not settle it", kOne, "MODEL",
                   kClient},
                  {"-q,--quiet", "No progress bar and no notes; warnings stay", kNothing, "",
                   kClient},
              },
          .examples = {"purlin push ./output --job nightly-0412 --label series=nightly --label "
                       "rocm=7.1 --wait",
                       "purlin push ./rank_17 --job nightly-0412 --add",
                       "purlin push -D ./applications --bundle acceptance"},
      }
          .With(JobSettingFlags())
          .With(ServerFlags()),
      Push};
}

}  // namespace purlin
