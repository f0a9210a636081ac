#include "store/bundles.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "proto/names.h"
#include "proto/wire.h"
#include "store/keys.h"

namespace purlin {
namespace {

using Member = pb::BundleRecord::Member;

// Wide enough for any unit of allocation, and far from where weighted sums overflow or vanish.
constexpr double kMinWeight = 1e-12;
constexpr double kMaxWeight = 1e12;
// Neither a gateway of the first release nor a job's leaving a bundle changes keys::Membership.
constexpr std::chrono::seconds kLifeOfBundleListing(1);

absl::StatusOr<pb::BundleRecord> BundleIn(const Entry& entry, const std::string& name) {
  if (entry.exists()) return ParseEntry<pb::BundleRecord>(entry);
  return NotFound("there is no bundle named '%s'; `purlin bundle list` lists them", name);
}

absl::Status CheckBundle(const pb::BundleRecord& bundle) {
  RETURN_IF_ERROR(CheckName("bundle", bundle.name()));
  if (bundle.members().empty()) return InvalidArgument("a bundle needs at least one job");
  std::set<std::string> names;
  std::set<std::string> jobs;
  for (const Member& member : bundle.members()) {
    RETURN_IF_ERROR(CheckName("job", member.job()));
    RETURN_IF_ERROR(CheckName("member", member.name()));
    if (std::isnan(member.weight()) || member.weight() < kMinWeight ||
        member.weight() > kMaxWeight) {
      return InvalidArgument("the weight of '%s' must be from %g to %g, not %g", member.job(),
                             kMinWeight, kMaxWeight, member.weight());
    }
    if (!names.insert(member.name()).second || !jobs.insert(member.job()).second) {
      return InvalidArgument("'%s' would be in the bundle twice", member.name());
    }
  }
  return absl::OkStatus();
}

void KeepWeights(const pb::BundleRecord& old, const pb::PutBundleRequest& request,
                 pb::BundleRecord& bundle) {
  for (const std::string& job : request.keep_weights()) {
    const auto from = std::ranges::find(old.members(), job, &Member::job);
    const auto to = std::ranges::find(*bundle.mutable_members(), job, &Member::job);
    if (from != old.members().end() && to != bundle.mutable_members()->end())
      to->set_weight(from->weight());
  }
}

void AddMembers(const pb::BundleRecord& more, pb::BundleRecord& bundle) {
  for (const Member& member : more.members()) {
    const auto found = std::ranges::find(*bundle.mutable_members(), member.job(), &Member::job);
    if (found == bundle.mutable_members()->end()) {
      *bundle.add_members() = member;
    } else {
      found->set_weight(member.weight());
    }
  }
  for (const std::string& warning : more.warnings()) {
    if (std::ranges::count(bundle.warnings(), warning) == 0) bundle.add_warnings(warning);
  }
}

absl::Status AddMember(std::string name, double weight, pb::JobRecord job, ResolvedSource& source) {
  RETURN_IF_ERROR(CheckMerged(job));
  for (const std::string& warning : job.revision().settings().warnings()) {
    source.warnings.push_back(name.empty() ? warning : StrCat(name, ": ", warning));
  }
  source.members.push_back({std::move(name), weight, std::move(job)});
  return absl::OkStatus();
}

absl::Status ResolveBundle(const TeamJobs& jobs, const std::string& name, ResolvedSource& source) {
  ASSIGN_OR_RETURN(const pb::BundleRecord bundle, FindBundle(jobs, name));
  source.warnings.assign(bundle.warnings().begin(), bundle.warnings().end());
  for (const Member& member : bundle.members()) {
    absl::StatusOr<StoredJob> job = jobs.Find(member.job());
    if (absl::IsNotFound(job.status())) {
      source.warnings.push_back(DescribeMissingMember(name, member.job()));
      continue;
    }
    RETURN_IF_ERROR(job.status());
    RETURN_IF_ERROR(AddMember(member.name(), member.weight(), std::move(job->record), source));
  }
  if (!source.members.empty()) return absl::OkStatus();
  return NotFound(
      "every job of bundle '%s' has been removed; push them again, or remove the bundle with "
      "`purlin bundle remove BUNDLE`",
      name);
}

absl::Status ResolveLabel(const TeamJobs& jobs, const std::string& text, ResolvedSource& source) {
  ASSIGN_OR_RETURN(const pb::Property label, ParseLabel(text));
  ASSIGN_OR_RETURN(const auto matching, jobs.WithLabel(label.name(), label.value()));
  for (const pb::JobRecord& job : matching) {
    if (!AddMember(job.name(), 1, job, source).ok()) {
      source.warnings.push_back(
          absl::StrFormat("job '%s' is left out: its state is %s", job.name(), StateOf(job)));
    }
  }
  if (matching.empty()) return NotFound("no job has the label %s", text);
  if (source.members.empty()) {
    return FailedPrecondition("no job with the label %s has been merged yet", text);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<pb::BundleRecord> FindBundle(const TeamJobs& jobs, const std::string& name) {
  ASSIGN_OR_RETURN(const Entry entry, jobs.catalogue().Get(keys::Bundle(jobs.team(), name)));
  return BundleIn(entry, name);
}

absl::StatusOr<std::vector<pb::BundleRecord>> ListBundles(const TeamJobs& jobs) {
  std::vector<pb::BundleRecord> bundles;
  const auto keep = [&](const Entry& entry) -> absl::Status {
    ASSIGN_OR_RETURN(bundles.emplace_back(), ParseEntry<pb::BundleRecord>(entry));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(jobs.catalogue().ForEach(keys::Bundle(jobs.team(), ""), keep));
  return bundles;
}

absl::StatusOr<std::set<std::string>> BundledJobs(const TeamJobs& jobs) {
  ASSIGN_OR_RETURN(const auto bundles, ListBundles(jobs));
  std::set<std::string> names;
  for (const pb::BundleRecord& bundle : bundles) {
    for (const pb::BundleRecord::Member& member : bundle.members()) names.insert(member.job());
  }
  return names;
}

absl::Status PutBundle(const TeamJobs& jobs, const pb::PutBundleRequest& request) {
  const std::string& name = request.bundle().name();
  RETURN_IF_ERROR(CheckBundle(request.bundle()));
  return jobs.catalogue().Update([&](Transaction& transaction) -> absl::Status {
    Transaction change;
    RETURN_IF_ERROR(GuardMembership(jobs, change));
    for (const Member& member : request.bundle().members()) {
      if (!request.dry_run()) RETURN_IF_ERROR(jobs.Find(member.job()).status());
    }
    ASSIGN_OR_RETURN(const Entry entry, jobs.catalogue().Get(keys::Bundle(jobs.team(), name)));
    pb::BundleRecord bundle = request.bundle();
    if (entry.exists()) {
      ASSIGN_OR_RETURN(pb::BundleRecord old, BundleIn(entry, name));
      KeepWeights(old, request, bundle);
      if (request.existing() == pb::ADD) {
        AddMembers(bundle, old);
        bundle = std::move(old);
        RETURN_IF_ERROR(CheckBundle(bundle));
      }
    }
    std::string value = bundle.SerializeAsString();
    if (value == entry.value) return absl::OkStatus();
    if (entry.exists() && request.existing() != pb::ADD && request.existing() != pb::REPLACE) {
      return absl::AlreadyExistsError(StrCat(
          "bundle '", name, "' exists with other jobs or weights; add to it, or give --replace"));
    }
    if (!request.dry_run()) transaction = change.Expect(entry).Put(entry.key, std::move(value));
    return absl::OkStatus();
  });
}

absl::Status RemoveBundle(const TeamJobs& jobs, const pb::RemoveBundleRequest& request) {
  const std::string key = keys::Bundle(jobs.team(), request.name());
  return jobs.catalogue().Update([&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(const Entry entry, jobs.catalogue().Get(key));
    ASSIGN_OR_RETURN(pb::BundleRecord bundle, BundleIn(entry, request.name()));
    auto& members = *bundle.mutable_members();
    for (const std::string& name : request.members()) {
      auto found = std::ranges::find(members, name, &Member::job);
      if (found == members.end()) found = std::ranges::find(members, name, &Member::name);
      if (found == members.end()) {
        return NotFound("bundle '%s' has no job named '%s'", request.name(), name);
      }
      members.erase(found);
    }
    transaction.Expect(entry);
    if (request.members().empty() || members.empty()) {
      transaction.Delete(key);
    } else {
      transaction.Put(key, bundle.SerializeAsString());
    }
    return absl::OkStatus();
  });
}

absl::Status GuardMembership(const TeamJobs& jobs, Transaction& transaction) {
  ASSIGN_OR_RETURN(const Entry guard, jobs.catalogue().Get(keys::Membership(jobs.team())));
  transaction.Expect(guard).Put(guard.key, "");
  return absl::OkStatus();
}

absl::StatusOr<bool> BundleMembers::Contains(const TeamJobs& jobs, const std::string& job,
                                             Transaction& transaction) {
  ASSIGN_OR_RETURN(const Entry guard, jobs.catalogue().Get(keys::Membership(jobs.team())));
  Listing& listing = teams_[jobs.team()];
  if (listing.version != guard.version || listing.expiry <= std::chrono::steady_clock::now()) {
    ASSIGN_OR_RETURN(listing.jobs, BundledJobs(jobs));
    listing.version = guard.version;
    listing.expiry = std::chrono::steady_clock::now() + kLifeOfBundleListing;
  }
  transaction.Expect(guard);
  return listing.jobs.contains(job);
}

absl::StatusOr<bool> LeaveBundles(const TeamJobs& jobs, const std::string& job,
                                  Transaction& transaction) {
  RETURN_IF_ERROR(GuardMembership(jobs, transaction));
  bool more = false;
  const auto leave = [&](const Entry& entry) -> absl::Status {
    absl::StatusOr<pb::BundleRecord> bundle = ParseEntry<pb::BundleRecord>(entry);
    // A damaged bundle must not keep every job from being removed.
    if (more || !bundle.ok()) return absl::OkStatus();
    auto& members = *bundle->mutable_members();
    const auto found = std::ranges::find(members, job, &Member::job);
    if (found == members.end()) return absl::OkStatus();
    members.erase(found);
    Transaction larger = transaction;
    larger.Expect(entry);
    if (members.empty()) {
      larger.Delete(entry.key);
    } else {
      larger.Put(entry.key, bundle->SerializeAsString());
    }
    more = !larger.CheckLimits().ok();
    if (!more) transaction = std::move(larger);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(jobs.catalogue().ForEach(keys::Bundle(jobs.team(), ""), leave));
  return more;
}

std::string DescribeMissingMember(const std::string& bundle, const std::string& job) {
  return absl::StrFormat(
      "job '%s' of bundle '%s' has been removed, and is left out; push it again, or take it out "
      "with `purlin bundle remove BUNDLE JOB`",
      job, bundle);
}

absl::StatusOr<ResolvedSource> ResolveSource(const TeamJobs& jobs, const Source& source) {
  ResolvedSource resolved;
  if (source.kind == Source::Kind::kJob) {
    ASSIGN_OR_RETURN(StoredJob job, jobs.Find(source.name));
    RETURN_IF_ERROR(AddMember("", 1, std::move(job.record), resolved));
  } else if (source.kind == Source::Kind::kBundle) {
    RETURN_IF_ERROR(ResolveBundle(jobs, source.name, resolved));
  } else if (source.kind == Source::Kind::kLabel) {
    RETURN_IF_ERROR(ResolveLabel(jobs, source.name, resolved));
  } else {
    return NotStored(source);
  }
  return resolved;
}

}  // namespace purlin
