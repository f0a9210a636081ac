// The command `bundle`.

#include "base/numbers.h"
#include "base/strings.h"
#include "cli/service/commands.h"
#include "cli/service/verbs.h"
#include "commands/bundle_weights.h"
#include "commands/client/connect.h"

namespace purlin {
namespace {

struct BundleArguments {
  bool replace = false;
  bool by_gpu_hours = false;
};

void BindBundleFlags(FlagSet& flags, BundleArguments& options) {
  flags.Add("--replace", options.replace, "With create: take the name from whatever bundle has it");
  flags.Add("--by-gpu-hours", options.by_gpu_hours,
            "With create: give each job the share of its allocation, or of JOB=HOURS");
}

constexpr FlagTable<BundleArguments> kBundleFlags = {BindBundleFlags, FlagSpec::Use::kClient};

// These two read JOB or JOB=WEIGHT.
std::optional<double> WeightIn(const std::string& word) {
  const size_t equals = word.rfind('=');
  return equals == std::string::npos ? std::nullopt : ParseDouble(word.substr(equals + 1));
}

void AddMember(const std::string& word, pb::PutBundleRequest& request) {
  const std::optional<double> weight = WeightIn(word);
  pb::BundleRecord::Member& member = *request.mutable_bundle()->add_members();
  member.set_job(WithoutPrefix("job:", weight ? word.substr(0, word.rfind('=')) : word));
  member.set_name(member.job());
  member.set_weight(weight.value_or(1));
  if (!weight && request.existing() == pb::ADD) request.add_keep_weights(member.job());
}

absl::StatusOr<int> Bundle(const Invocation& invocation) {
  ASSIGN_OR_RETURN(const BundleArguments options, kBundleFlags.Read(invocation.client));
  const Verb verb(invocation);
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect(invocation.client));
  if (options.by_gpu_hours && !verb.Is("create", 0)) {
    return InvalidArgument(
        "--by-gpu-hours goes with `bundle create`, since it weighs all the jobs");
  }
  if (verb.Is("list", 0, 0)) return PrintListing(*server, "bundles", invocation);
  const std::string name = verb.words().empty() ? "" : WithoutPrefix("bundle:", verb.words()[0]);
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
    return NoteIfDone(server->PutBundle(request), StrCat("bundle:", name, " is ready"), invocation);
  }
  if (!verb.Is("remove", 1)) {
    return InvalidArgument(
        "bundle takes list, show NAME, create NAME JOB[=WEIGHT]..., add NAME JOB[=WEIGHT]... or "
        "remove NAME [JOB...]");
  }
  pb::RemoveBundleRequest request;
  request.set_name(name);
  for (const std::string& word : verb.words().subspan(1))
    request.add_members(WithoutPrefix("job:", word));
  return NoteIfDone(server->RemoveBundle(request),
                    StrCat(request.members().empty() ? "removed" : "changed", " bundle:", name,
                           "; the jobs stay"),
                    invocation);
}

}  // namespace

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

}  // namespace purlin
