// The command `jobs`.

#include "base/strings.h"
#include "cli/service/commands.h"
#include "cli/service/remove_jobs.h"
#include "cli/service/verbs.h"
#include "commands/client/connect.h"
#include "commands/job_choice.h"
#include "gateway/listings.h"

namespace purlin {
namespace {

struct JobsArguments {
  bool dry_run = false;
  std::optional<std::string> only;
};

void BindJobsFlags(FlagSet& flags, JobsArguments& options) {
  flags.Add("--dry-run", options.dry_run,
            "With remove: say what depends on the jobs, and remove nothing");
  flags.Add(
      "--only", options.only, "WHAT",
      "With accept or unaccept: only the job's regression of this kernel, or with this cause");
}

constexpr FlagTable<JobsArguments> kJobsFlags = {BindJobsFlags, FlagSpec::Use::kClient};

absl::StatusOr<int> AcceptAsAsked(ServerApi& server, const std::string& job, bool accepted,
                                  const std::optional<std::string>& only,
                                  const Invocation& invocation) {
  pb::AcceptJobRequest request;
  request.set_accepted(accepted);
  const char* is = accepted ? " is" : " is no longer";
  if (!only) {
    // Whoever names a kernel or a cause does not mean to close the other regressions too.
    for (const char* flag : {"kernel", "kernel-name", "cause"}) {
      if (invocation.query.flags.all().contains(flag))
        return InvalidArgument("--%s filters the list; name one regression with --only", flag);
    }
    request.set_name(job);
    return NoteIfDone(server.AcceptJob(request),
                      StrCat("job:", job, is, " the new normal of its series"), invocation);
  }
  ASSIGN_OR_RETURN(const JobChoice choice, kJobChoiceFlags.Read(invocation.query.flags));
  pb::AcceptJobRequest::Regression& regression = *request.mutable_regression();
  regression.set_job(job);
  regression.set_subject(*only);
  *regression.mutable_labels() = choice.labels;
  return NoteIfDone(server.AcceptJob(request),
                    StrCat("that regression of job:", job, is, " accepted"), invocation);
}

absl::StatusOr<int> Jobs(const Invocation& invocation) {
  ASSIGN_OR_RETURN(const JobsArguments options, kJobsFlags.Read(invocation.client));
  const Verb verb(invocation);
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect(invocation.client));
  if (options.dry_run && !verb.Is("remove", 0))
    return InvalidArgument("--dry-run goes with `jobs remove`");
  if (options.only && !verb.Is("accept", 0) && !verb.Is("unaccept", 0))
    return InvalidArgument("--only goes with `jobs accept` and `jobs unaccept`");
  if (verb.Is("list", 0, 0)) return PrintListing(*server, "jobs", invocation);
  if (verb.Is("health", 0, 0)) return PrintListing(*server, "health", invocation);
  if (verb.Is("show", 1, 1))
    return PrintListing(*server, "jobs", invocation, WithoutPrefix("job:", verb.words()[0]));
  if (verb.Is("accept", 1, 1) || verb.Is("unaccept", 1, 1)) {
    return AcceptAsAsked(*server, WithoutPrefix("job:", verb.words()[0]), verb.Is("accept", 1),
                         options.only, invocation);
  }
  if (!verb.Is("remove", 1))
    return InvalidArgument(
        "jobs takes list, health, show NAME, accept NAME, unaccept NAME or remove NAME...");
  std::vector<std::string> names;
  for (const std::string& word : verb.words()) names.push_back(WithoutPrefix("job:", word));
  RETURN_IF_ERROR(RemoveJobs(*server, names, {options.dry_run, invocation.output.quiet}));
  return kExitDone;
}

}  // namespace

Command JobsCommand() {
  CommandSpec spec = *FindQueryCommand("jobs");
  spec.arguments = CommandSpec::Arguments::kWords;
  spec.arguments_help =
      "[list | health | show NAME | accept NAME | unaccept NAME | remove NAME...]";
  spec.examples = {"purlin jobs --label series=nightly --since 7d", "purlin jobs show nightly-0412",
                   "purlin jobs --cause input --sort hours", "purlin jobs accept nightly-0412",
                   "purlin jobs accept nightly-0412 --only flux"};
  return {std::move(spec).With(kJobsFlags.specs()), Jobs};
}

}  // namespace purlin
