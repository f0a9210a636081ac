#include "cli/service/remove_jobs.h"

#include <map>
#include <vector>

#include "base/plain_number.h"
#include "base/strings.h"
#include "commands/client/console.h"
#include "proto/job_filters.h"

namespace purlin {
namespace {

// By bundle, and then by job.
using BundleWeights = std::map<std::string, std::map<std::string, double>>;

absl::StatusOr<BundleWeights> FetchBundleWeights(ServerApi& server) {
  ASSIGN_OR_RETURN(const std::vector<pb::BundleRecord> bundles, server.ListBundles());
  BundleWeights weights;
  for (const pb::BundleRecord& bundle : bundles) {
    for (const auto& member : bundle.members())
      weights[bundle.name()][member.job()] = member.weight();
  }
  return weights;
}

// Takes the job out of `bundles`, as its removal will.
absl::StatusOr<std::vector<std::string>> DescribeDependents(ServerApi& server,
                                                            const std::string& name,
                                                            BundleWeights& bundles) {
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> found, server.ListJobs(JobWithName(name)));
  if (found.empty()) return NotFound("there is no job named '%s'; `purlin jobs` lists them", name);
  std::vector<std::string> lines;
  for (auto& [bundle, weights] : bundles) {
    const auto member = weights.extract(name);
    if (member.empty()) continue;
    lines.push_back(
        weights.empty()
            ? StrCat("job:", name, " is the last job of bundle:", bundle, ", which goes with it")
            : absl::StrFormat("job:%s has the weight %s in bundle:%s, which goes on "
                              "with its %s",
                              name, PlainNumber(member.mapped(), 6), bundle,
                              Counted(std::ssize(weights), "other job")));
  }
  if (found[0].accepted()) {
    lines.push_back(StrCat("job:", name,
                           " was accepted as the new normal of its series; that holds without it, "
                           "until `purlin jobs unaccept` is given its name"));
  }
  return lines;
}

}  // namespace

absl::Status RemoveJobs(ServerApi& server, std::span<const std::string> names,
                        RemovalOptions options) {
  const bool dry_run = options.dry_run;
  const bool tells = dry_run || !options.quiet;
  absl::StatusOr<BundleWeights> bundles = tells ? FetchBundleWeights(server) : BundleWeights();
  // Neither an older server nor a damaged record may stand in the way of removing.
  if (!dry_run && (absl::IsUnimplemented(bundles.status()) || absl::IsDataLoss(bundles.status()))) {
    PrintWarning("the bundles that may lose a job are not known: " + MessageOf(bundles.status()));
    bundles = BundleWeights();
  }
  RETURN_IF_ERROR(bundles.status());
  for (const std::string& name : names) {
    if (tells) {
      const auto lines = DescribeDependents(server, name, *bundles);
      if (dry_run || !absl::IsDataLoss(lines.status())) RETURN_IF_ERROR(lines.status());
      for (const std::string& line : lines.value_or(std::vector<std::string>())) PrintNote(line);
    }
    pb::RemoveJobRequest request;
    request.set_name(name);
    if (!dry_run) RETURN_IF_ERROR(server.RemoveJob(request));
    if (tells) PrintNote(StrCat(dry_run ? "would remove" : "removed", " job:", name));
  }
  return absl::OkStatus();
}

}  // namespace purlin
