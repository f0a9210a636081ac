// The commands that list and change what a server holds.
#include <cmath>

#include "base/numbers.h"
#include "base/strings.h"
#include "cli/service/commands.h"
#include "cli/service/remove_jobs.h"
#include "commands/bundle_weights.h"
#include "commands/client/connect.h"
#include "commands/client/console.h"
#include "commands/client/print_report.h"
#include "commands/job_choice.h"
#include "commands/remote_worker.h"
#include "gateway/listings.h"
#include "store/tokens.h"

namespace purlin {
namespace {

struct ManageOptions {
  bool dry_run = false;
  std::optional<std::string> only;
  bool replace = false;
  bool by_gpu_hours = false;
  std::string role = "read";
  std::string note;
};

void BindJobsFlags(FlagSet& flags, ManageOptions& options) {
  flags.Add("--dry-run", options.dry_run,
            "With remove: say what depends on the jobs, and remove nothing");
  flags.Add(
      "--only", options.only, "WHAT",
      "With accept or unaccept: only the job's regression of this kernel, or with this cause");
}

void BindBundleFlags(FlagSet& flags, ManageOptions& options) {
  flags.Add("--replace", options.replace, "With create: take the name from whatever bundle has it");
  flags.Add("--by-gpu-hours", options.by_gpu_hours,
            "With create: give each job the share of its allocation, or of JOB=HOURS");
}

void BindTokenFlags(FlagSet& flags, ManageOptions& options) {
  flags.Add("--role", options.role, "ROLE", "What a new token may do (default read)")
      .Choices({"read", "write", "agent", "monitor", "admin"});
  flags.Add("--note", options.note, "TEXT", "Who or what a new token is for");
}

constexpr FlagTable<ManageOptions> kJobsFlags = {BindJobsFlags, FlagSpec::Use::kClient};
constexpr FlagTable<ManageOptions> kBundleFlags = {BindBundleFlags, FlagSpec::Use::kClient};
constexpr FlagTable<ManageOptions> kTokenFlags = {BindTokenFlags, FlagSpec::Use::kClient};

// "jobs show NAME" is a verb and its words.
class Verb {
 public:
  explicit Verb(const Invocation& invocation) : words_(invocation.words) {
    if (words_.empty()) return;
    name_ = words_[0];
    words_ = words_.subspan(1);
  }

  bool Is(std::string_view name, size_t min_words, size_t max_words = SIZE_MAX) const {
    return name_ == name && words_.size() >= min_words && words_.size() <= max_words;
  }
  std::span<const std::string> words() const { return words_; }

 private:
  std::string_view name_ = "list";
  std::span<const std::string> words_;
};

// People write a name as they do a source, too.
std::string Without(std::string_view prefix, const std::string& name) {
  return name.substr(name.starts_with(prefix) ? prefix.size() : 0);
}

absl::StatusOr<int> PrintListing(ServerApi& server, std::string command,
                                 const Invocation& invocation, const std::string& name = "") {
  WarnOfUnusedName(invocation.output);
  Query query = {.command = std::move(command), .flags = invocation.query.flags};
  if (!name.empty()) RETURN_IF_ERROR(ChooseByName(name, query));
  ASSIGN_OR_RETURN(const Report report, AskServer(server, query));
  RETURN_IF_ERROR(PrintReport(report, invocation));
  return kExitDone;
}

absl::StatusOr<int> Done(const absl::Status& status, const std::string& note,
                         const Invocation& invocation) {
  RETURN_IF_ERROR(status);
  if (!invocation.output.quiet) PrintNote(note);
  return kExitDone;
}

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
    return Done(server.AcceptJob(request), StrCat("job:", job, is, " the new normal of its series"),
                invocation);
  }
  ASSIGN_OR_RETURN(const JobChoice choice, kJobChoiceFlags.Read(invocation.query.flags));
  pb::AcceptJobRequest::Regression& regression = *request.mutable_regression();
  regression.set_job(job);
  regression.set_subject(*only);
  *regression.mutable_labels() = choice.labels;
  return Done(server.AcceptJob(request), StrCat("that regression of job:", job, is, " accepted"),
              invocation);
}

absl::StatusOr<int> Jobs(const Invocation& invocation) {
  ASSIGN_OR_RETURN(const ManageOptions options, kJobsFlags.Read(invocation.client));
  const Verb verb(invocation);
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect(invocation.client));
  if (options.dry_run && !verb.Is("remove", 0))
    return InvalidArgument("--dry-run goes with `jobs remove`");
  if (options.only && !verb.Is("accept", 0) && !verb.Is("unaccept", 0))
    return InvalidArgument("--only goes with `jobs accept` and `jobs unaccept`");
  if (verb.Is("list", 0, 0)) return PrintListing(*server, "jobs", invocation);
  if (verb.Is("health", 0, 0)) return PrintListing(*server, "health", invocation);
  if (verb.Is("show", 1, 1))
    return PrintListing(*server, "jobs", invocation, Without("job:", verb.words()[0]));
  if (verb.Is("accept", 1, 1) || verb.Is("unaccept", 1, 1)) {
    return AcceptAsAsked(*server, Without("job:", verb.words()[0]), verb.Is("accept", 1),
                         options.only, invocation);
  }
  if (!verb.Is("remove", 1))
    return InvalidArgument(
        "jobs takes list, health, show NAME, accept NAME, unaccept NAME or remove NAME...");
  std::vector<std::string> names;
  for (const std::string& word : verb.words()) names.push_back(Without("job:", word));
  RETURN_IF_ERROR(RemoveJobs(*server, names, {options.dry_run, invocation.output.quiet}));
  return kExitDone;
}

// These two read JOB or JOB=WEIGHT.
std::optional<double> WeightIn(const std::string& word) {
  const size_t equals = word.rfind('=');
  return equals == std::string::npos ? std::nullopt : ParseDouble(word.substr(equals + 1));
}

void AddMember(const std::string& word, pb::PutBundleRequest& request) {
  const std::optional<double> weight = WeightIn(word);
  pb::BundleRecord::Member& member = *request.mutable_bundle()->add_members();
  member.set_job(Without("job:", weight ? word.substr(0, word.rfind('=')) : word));
  member.set_name(member.job());
  member.set_weight(weight.value_or(1));
  if (!weight && request.existing() == pb::ADD) request.add_keep_weights(member.job());
}

absl::StatusOr<int> Bundle(const Invocation& invocation) {
  ASSIGN_OR_RETURN(const ManageOptions options, kBundleFlags.Read(invocation.client));
  const Verb verb(invocation);
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect(invocation.client));
  if (options.by_gpu_hours && !verb.Is("create", 0)) {
    return InvalidArgument(
        "--by-gpu-hours goes with `bundle create`, since it weighs all the jobs");
  }
  if (verb.Is("list", 0, 0)) return PrintListing(*server, "bundles", invocation);
  const std::string name = verb.words().empty() ? "" : Without("bundle:", verb.words()[0]);
  if (verb.Is("show", 1, 1)) return PrintListing(*server, "bundles", invocation, name);
  if (verb.Is("create", 2) || verb.Is("add", 2)) {
    pb::PutBundleRequest request;
    request.set_existing(verb.Is("add", 2) ? pb::ADD : options.replace ? pb::REPLACE : pb::REFUSE);
    request.mutable_bundle()->set_name(name);
    std::vector<std::optional<double>> stated;
    for (const std::string& word : verb.words().subspan(1)) {
      AddMember(word, request);
      stated.push_back(WeightIn(word));
    }
    if (options.by_gpu_hours)
      RETURN_IF_ERROR(WeighByGpuHours(*server, stated, *request.mutable_bundle()));
    return Done(server->PutBundle(request), StrCat("bundle:", name, " is ready"), invocation);
  }
  if (!verb.Is("remove", 1)) {
    return InvalidArgument(
        "bundle takes list, show NAME, create NAME JOB[=WEIGHT]..., add NAME JOB[=WEIGHT]... or "
        "remove NAME [JOB...]");
  }
  pb::RemoveBundleRequest request;
  request.set_name(name);
  for (const std::string& word : verb.words().subspan(1))
    request.add_members(Without("job:", word));
  return Done(server->RemoveBundle(request),
              StrCat(request.members().empty() ? "removed" : "changed", " bundle:", name,
                     "; the jobs stay"),
              invocation);
}

absl::StatusOr<int> Token(const Invocation& invocation) {
  ASSIGN_OR_RETURN(const ManageOptions options, kTokenFlags.Read(invocation.client));
  const Verb verb(invocation);
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect(invocation.client));
  if (verb.Is("list", 0, 0)) return PrintListing(*server, "tokens", invocation);
  if (verb.Is("whoami", 0, 0)) return PrintListing(*server, "whoami", invocation);
  if (verb.Is("revoke", 1, 1)) {
    pb::RevokeTokenRequest request;
    request.set_id(verb.words()[0]);
    return Done(server->RevokeToken(request), "revoked token " + request.id(), invocation);
  }
  if (!verb.Is("create", 0, 0))
    return InvalidArgument("token takes list, whoami, create or revoke ID");
  pb::TokenRecord wanted;
  pb::TokenRecord::Role role = pb::TokenRecord::READ;
  pb::TokenRecord::Role_Parse(Upper(options.role), &role);
  wanted.set_role(role);
  wanted.set_note(options.note);
  ASSIGN_OR_RETURN(const pb::CreateTokenResponse made, server->CreateToken(wanted));
  const bool of_one_team = role == pb::TokenRecord::READ || role == pb::TokenRecord::WRITE;
  return Done(WriteToStandardOutput(made.token() + "\n"),
              StrCat("token ", made.record().id(), " has the role ", NameOfRole(role),
                     of_one_team ? " in team " + made.record().team() : " for all teams",
                     ", and cannot be shown again"),
              invocation);
}

// From "500GB", "1.5 TiB" or "0".
absl::StatusOr<int64_t> ParseByteSize(std::string_view text) {
  constexpr std::string_view kPrefixes = "KMGTP";
  const size_t end = text.find_last_of("0123456789") + 1;
  const std::optional<double> number = ParseDouble(Trim(text.substr(0, end)));
  const std::string unit = Upper(Trim(text.substr(end)));
  std::optional<double> factor;
  if (unit == "B" || (unit.empty() && number == 0)) factor = 1;
  for (size_t i = 0; i < kPrefixes.size(); ++i) {
    const std::string prefix(1, kPrefixes[i]);
    if (unit == prefix || unit == prefix + "B") factor = std::pow(1000.0, i + 1);
    if (unit == prefix + "I" || unit == prefix + "IB") factor = std::pow(1024.0, i + 1);
  }
  if (!number || !factor || *number < 0 || *number * *factor > 1e18)
    return InvalidArgument("a size has a unit, as in 500GB or 2TiB, and '%s' is not one", text);
  return std::llround(*number * *factor);
}

absl::StatusOr<int> Quota(const Invocation& invocation) {
  const Verb verb(invocation);
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect(invocation.client));
  if (verb.Is("list", 0, 0)) return PrintListing(*server, "quotas", invocation);
  if (!verb.Is("set", 1, 2) && !verb.Is("remove", 0, 0))
    return InvalidArgument("quota takes list, set SIZE or remove, and --team TEAM");
  // For its name, which the note gives, since the admin's own team is easily meant by mistake.
  ASSIGN_OR_RETURN(const Report caller, AskServer(*server, {.command = "whoami"}));
  pb::Quota quota;
  quota.set_team(std::get<std::string>(caller.tables.at(0).rows.at(0).at(0).value()));
  if (verb.Is("remove", 0))
    return Done(server->SetQuota(quota), StrCat("team ", quota.team(), " has no quota now"),
                invocation);
  ASSIGN_OR_RETURN(const int64_t bytes, ParseByteSize(Join(verb.words(), " ")));
  quota.set_max_bytes(bytes);
  return Done(server->SetQuota(quota),
              StrCat("team ", quota.team(), " may store ",
                     HumanQuantity(static_cast<double>(bytes), "B"), " of shards"),
              invocation);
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

Command BundleCommand() {
  return {CommandSpec{
              .name = "bundle",
              .summary = "Manage named, weighted sets of jobs, which are analysed as one workload",
              .arguments = CommandSpec::Arguments::kWords,
              .arguments_help =
                  "[list | show NAME | create|add NAME JOB[=WEIGHT]... | remove NAME [JOB...]]",
              .flags = kBundleFlags.specs(),
              .examples = {"purlin bundle create site-mix lammps=3 gromacs=1.5 llama",
                           "purlin bundle create purchase --by-gpu-hours lammps gromacs llama",
                           "purlin roofline bundle:site-mix"},
          }
              .With(OutputFlags())
              .With(ServerFlags()),
          Bundle};
}

Command TokenCommand() {
  return {CommandSpec{
              .name = "token",
              .summary = "Make, list and revoke tokens",
              .arguments = CommandSpec::Arguments::kWords,
              .arguments_help = "[list | whoami | create | revoke ID]",
              .flags = kTokenFlags.specs(),
              .examples = {"purlin token create --team climate --role write --note CI > ci.token",
                           "purlin token revoke 3fa85f64c2d1"},
          }
              .With(OutputFlags())
              .With(ServerFlags()),
          Token};
}

Command QuotaCommand() {
  return {CommandSpec{
              .name = "quota",
              .summary = "Show how much each team has stored, and cap it",
              .arguments = CommandSpec::Arguments::kWords,
              .arguments_help = "[list | set SIZE | remove]",
              .examples = {"purlin quota set 500GB --team climate", "purlin quota"},
          }
              .With(OutputFlags())
              .With(ServerFlags()),
          Quota};
}

}  // namespace purlin
