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
#include "proto/job_filters.h"
#include "proto/names.h"

namespace purlin {
namespace {

// Long enough for a server to restart, or for a cluster to pass a task on.
constexpr std::chrono::seconds kRetryTime(20);

void BindPushFlags(FlagSet& flags, PushOptions& options) {
  flags.Add("--job", options.job, "NAME", "The job's name");
  flags.Add("-D,--directory", options.directory, "DIR",
            "Push each subfolder as a job, named BUNDLE/SUBFOLDER");
  flags.Add("--bundle", options.bundle, "NAME", "The name of the bundle of those jobs");
  flags.Add("--wait", options.wait,
            "Return when the result is stored, and print the job's warnings");
  flags.Add("--add", options.add, "Add late ranks, further passes or labels to the job");
  flags.Add("--replace", options.replace, "Take the name from whatever job has it");
  flags.Add("--rank", options.rank, "N", "The files are those of this rank")
      .Range(0, kMaxRanks - 1);
  flags.Add("--time", options.settings.time, "RFC3339", "When the job ran (default: now)");
  flags.Add("--arch", options.settings.arch, "MODEL",
            "The GPU model, where the files do not settle it");
  flags.Add("-q,--quiet", options.quiet, "No progress bar and no notes; warnings stay");
  BindJobOptions(flags, options.settings);
}

absl::Status GiveRank(int64_t rank, JobShards& job) {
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
  ASSIGN_OR_RETURN(pushed.opened, Retrying(kRetryTime, send, stored_some));
  RETURN_IF_ERROR(Retrying(kRetryTime, [&] { return server.SealJob(pushed.opened.target()); }));
  return pushed;
}

absl::Status AwaitMerge(ServerApi& server, const Pushed& pushed) {
  pb::WaitJobResponse state;
  while (!state.merged()) {
    ASSIGN_OR_RETURN(state,
                     Retrying(kRetryTime, [&] { return server.WaitJob(pushed.opened.target()); }));
  }
  // An agent's token may not read the job.
  if (!state.has_job()) return absl::OkStatus();
  pb::SourceSummary::Job job;
  ASSIGN_OR_RETURN(*job.mutable_summary(),
                   Retrying(kRetryTime, [&] { return server.ReadSummary(state.job()); }));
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

// Until it admits the caller. The first failure is noted, so that nobody stares at a silent
// terminal.
absl::Status AwaitServer(ServerApi& server, bool quiet) {
  return Retrying(kRetryTime, [&] {
    absl::Status status = AskServer(server, {.command = "whoami"}).status();
    if (MayPass(status) && !std::exchange(quiet, true))
      PrintNote(StrCat("no server answers yet; trying for ", kRetryTime.count(), " s"));
    return status;
  });
}

// Of the roles that may push, only an agent's may not list jobs.
bool IsAgent(ServerApi& server, const std::string& job) {
  return absl::IsPermissionDenied(server.ListJobs(JobWithName(job)).status());
}

void NotePushed(const Pushed& pushed, bool merged) {
  const std::string subject = StrCat("job:", pushed.name);
  if (!pushed.opened.changed()) return PrintNote(subject + " has all of this already");
  PrintNote(StrCat("sent ", Counted(pushed.opened.wanted_size(), "shard"), " of ",
                   Counted(static_cast<int64_t>(pushed.ranks), "rank"), "; ", subject,
                   merged ? " is ready" : " is being merged"));
}

absl::StatusOr<int> Push(const Invocation& invocation) {
  ASSIGN_OR_RETURN(const PushOptions options, kPushFlags.Read(invocation.client));
  Source source;
  if (options.directory && options.bundle && invocation.words.empty() && !options.job) {
    source = {Source::Kind::kBundleFolder, *options.directory};
  } else if (!invocation.words.empty() && options.job && !options.directory && !options.bundle) {
    source = {Source::Kind::kPaths,
              invocation.words[0],
              {invocation.words.begin() + 1, invocation.words.end()}};
  } else {
    return InvalidArgument("push takes PATH --job NAME, or -D DIR --bundle NAME");
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect(invocation.client));
  RETURN_IF_ERROR(PushSource(*server, source, options));
  return kExitDone;
}

}  // namespace

const FlagTable<PushOptions> kPushFlags = {BindPushFlags, FlagSpec::Use::kClient};

void BindJobOptions(FlagSet& flags, JobOptions& options) {
  flags
      .Add("--label", options.labels, "NAME=VALUE",
           "A label of the job; `series` marks jobs that should be alike")
      .Repeated();
  flags
      .Add("--expected-ranks", options.expected_ranks, "N",
           "How many ranks the job had, so that missing ones are noticed")
      .Range(1, kMaxRanks);
  flags.Add("--gpu-hours", options.gpu_hours, "HOURS",
            "The job's allocation, of which the profile is a sample");
  flags.Add("--windowed", options.windowed,
            "The clock cut the recording from a longer run, so its length says nothing");
}

absl::StatusOr<pb::JobSettings> JobSettingsOf(const JobOptions& options) {
  pb::JobSettings settings;
  for (const std::string& text : options.labels) {
    ASSIGN_OR_RETURN(const pb::Property label, ParseLabel(text));
    SetProperty(*settings.mutable_labels(), label.name(), label.value());
  }
  settings.set_arch(options.arch);
  settings.set_expected_ranks(options.expected_ranks);
  settings.set_gpu_hours(options.gpu_hours);
  settings.set_windowed(options.windowed);
  if (options.time) {
    ASSIGN_OR_RETURN(const int64_t time, ParseMoment(*options.time));
    settings.set_time(time);
  }
  RETURN_IF_ERROR(CheckSettings(settings));
  return settings;
}

absl::Status PushSource(ServerApi& server, const Source& source, const PushOptions& options) {
  const bool is_bundle = source.kind == Source::Kind::kBundleFolder;
  const std::string name = (is_bundle ? options.bundle : options.job).value_or("");
  RETURN_IF_ERROR(CheckName(is_bundle ? "bundle" : "job", name));
  ASSIGN_OR_RETURN(pb::JobSettings settings, JobSettingsOf(options.settings));
  if (options.add && options.replace) return InvalidArgument("give --add or --replace, not both");
  const pb::Existing existing = options.add ? pb::ADD : options.replace ? pb::REPLACE : pb::REFUSE;
  // A wrong address or token shows before gigabytes are read.
  const bool quiet = options.quiet;
  RETURN_IF_ERROR(AwaitServer(server, quiet));
  if (options.add && settings.ByteSizeLong() > 0 && IsAgent(server, name)) {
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
  if (is_bundle) RETURN_IF_ERROR(Retrying(kRetryTime, put_bundle));

  std::vector<Pushed> all;
  for (size_t i = 0; i < local.workload.jobs.size(); ++i) {
    JobShards& job = local.workload.jobs[i];
    if (options.rank) RETURN_IF_ERROR(GiveRank(*options.rank, job));
    ASSIGN_OR_RETURN(Delivery delivery, PrepareDelivery(job, local.files[i], bar.progress()));
    delivery.request.set_name(is_bundle ? bundle.bundle().members(static_cast<int>(i)).job()
                                        : name);
    delivery.request.set_existing(existing);
    delivery.request.set_ranks_given(options.rank.has_value());
    *delivery.request.mutable_settings() = settings;
    ASSIGN_OR_RETURN(all.emplace_back(), PushJob(server, delivery, bar.progress()));
    all.back().ranks = job.ranks.size();
  }
  bundle.set_dry_run(false);
  if (is_bundle) RETURN_IF_ERROR(Retrying(kRetryTime, put_bundle));
  bar.progress()->Begin("Merging", std::ssize(all));
  for (const Pushed& pushed : all) {
    if (options.wait) RETURN_IF_ERROR(AwaitMerge(server, pushed));
    bar.progress()->Advance(1);
    if (!quiet) NotePushed(pushed, options.wait);
  }
  return absl::OkStatus();
}

Command PushCommand() {
  return {CommandSpec{
              .name = "push",
              .summary = "Read a profile here, and store it on the server as a job",
              .arguments = CommandSpec::Arguments::kWords,
              .arguments_help = "PATH... --job NAME",
              .flags = kPushFlags.specs(),
              .examples = {"purlin push ./output --job nightly-0412 --label series=nightly --label "
                           "rocm=7.1 --wait",
                           "purlin push ./rank_17 --job nightly-0412 --add",
                           "purlin push -D ./applications --bundle acceptance"},
          }
              .With(ServerFlags()),
          Push};
}

}  // namespace purlin
