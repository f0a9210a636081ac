#include "worker/agent_limits.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "base/strings.h"
#include "base/utf8.h"
#include "proto/file_digest.h"
#include "shard/shard.h"
#include "store/keys.h"
#include "worker/shard_records.h"

namespace purlin {
namespace {

using TraceSet = std::set<std::pair<std::string, std::string>>;  // paths and digests

bool AddsLaunches(const pb::SourceFile& file) { return file.role() == pb::ShardInfo::LAUNCHES; }

// The stand-in for a file that could not be read holds nothing that its successor would destroy.
bool WouldReplace(const pb::SourceFile& file, const pb::SourceFile& kept) {
  const bool stand_in =
      kept.role() == pb::ShardInfo::CONTEXT && kept.digest().starts_with(kUnreadableDigest);
  return kept.path() == file.path() && !stand_in;
}

std::string OfferKey(const std::string& id, int rank) {
  return StrCat(keys::OfferedTraces(id), rank);
}

absl::StatusOr<TraceSet> ParseOffer(const Entry& entry) {
  ASSIGN_OR_RETURN(const pb::OfferedTraces offer, ParseEntry<pb::OfferedTraces>(entry));
  TraceSet traces;
  for (const pb::SourceFile& file : offer.files()) traces.emplace(file.path(), file.digest());
  return traces;
}

// The traces of one rank, as a push and the job see them.
struct RankTraces {
  TraceSet listed;
  TraceSet wanted;
  TraceSet kept;
  bool sealed = false;  // one of those kept is
};

// The traces of the ranks that want any.
std::map<int, RankTraces> TracesByRank(const pb::OpenJobRequest& request, const pb::JobRecord& job,
                                       std::span<const pb::ShardRecord> known,
                                       std::span<const uint32_t> wanted) {
  std::map<int, RankTraces> ranks;
  for (const uint32_t position : wanted) {
    const pb::SourceFile& file = request.files(static_cast<int>(position));
    if (AddsLaunches(file)) ranks[file.rank()].wanted.emplace(file.path(), file.digest());
  }
  for (const pb::SourceFile& file : request.files()) {
    if (AddsLaunches(file) && ranks.contains(file.rank()))
      ranks[file.rank()].listed.emplace(file.path(), file.digest());
  }
  for (const pb::ShardRecord& shard : known) {
    const pb::SourceFile& file = shard.source();
    if (!AddsLaunches(file) || !ranks.contains(file.rank())) continue;
    ranks[file.rank()].kept.emplace(file.path(), file.digest());
    ranks[file.rank()].sealed |= shard.epoch() <= job.sealed_epoch();
  }
  return ranks;
}

// The agent leaves out the second sentence, which it finds by its first word.
absl::Status RefuseAgentsFile(std::string_view path, int rank, std::string_view reason) {
  return absl::AlreadyExistsError(
      absl::StrFormat("%s cannot be added as rank %d: %s. Push it as another job, or with a token "
                      "of the role write",
                      Printable(path), rank, reason));
}

// All the traces that the rank may have. One that has some already can only go on with a delivery
// that was cut short.
absl::StatusOr<TraceSet> OfferFor(Catalogue& catalogue, const std::string& id, int rank,
                                  const RankTraces& traces) {
  TraceSet all = traces.wanted;
  all.insert(traces.kept.begin(), traces.kept.end());
  if (traces.kept.empty()) return all;
  ASSIGN_OR_RETURN(const Entry entry, catalogue.Get(OfferKey(id, rank)));
  ASSIGN_OR_RETURN(TraceSet offered, ParseOffer(entry));
  if (std::ranges::includes(offered, all)) return offered;
  // A server that recorded no offers may have taken the first of them.
  ASSIGN_OR_RETURN(const Entry finished, catalogue.Get(StrCat(keys::FinishedRanks(id), rank)));
  if (!entry.exists() && !finished.exists() && !traces.sealed &&
      std::ranges::includes(traces.listed, traces.kept)) {
    return all;
  }
  return RefuseAgentsFile(traces.wanted.begin()->first, rank,
                          StrCat("it has the trace ", Printable(traces.kept.begin()->first),
                                 ", and an agent's token cannot add another"));
}

}  // namespace

bool BegunByAgents(const pb::JobRecord& job) {
  return job.begun_by_agents() || job.set_by_agents();
}

absl::Status RequireBegunByAgents(const pb::JobRecord& job) {
  if (BegunByAgents(job)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      StrCat("no agent began job '", job.name(), "', so an agent's token cannot change it"));
}

absl::Status CheckAgentsPush(const pb::OpenJobRequest& request, const pb::JobRecord& job,
                             std::span<const pb::ShardRecord> known,
                             std::span<const uint32_t> wanted) {
  if (!request.server_seals() && !request.agent_token()) return absl::OkStatus();
  std::multimap<std::pair<int, std::string_view>, const pb::SourceFile*> by_name;
  for (const pb::ShardRecord& shard : known)
    by_name.insert({{shard.source().rank(), shard.source().path()}, &shard.source()});
  // These are AlreadyExists too, on which an agent takes the next name or drops the capture. On
  // PermissionDenied it would wait for a better token.
  const absl::Status allowed = request.agent_token() ? RequireBegunByAgents(job) : absl::OkStatus();
  for (const uint32_t position : wanted) {
    const pb::SourceFile& file = request.files(static_cast<int>(position));
    if (!allowed.ok()) return RefuseAgentsFile(file.path(), file.rank(), MessageOf(allowed));
    const auto [first, end] = by_name.equal_range({file.rank(), file.path()});
    if (std::any_of(first, end, [&](const auto& kept) { return WouldReplace(file, *kept.second); }))
      return RefuseAgentsFile(file.path(), file.rank(),
                              "it has another file of that name, and an agent replaces none");
  }
  return absl::OkStatus();
}

absl::StatusOr<TraceOffers> PlanOffers(Catalogue& catalogue, const pb::OpenJobRequest& request,
                                       const pb::JobRecord& job,
                                       std::span<const pb::ShardRecord> known,
                                       std::span<const uint32_t> wanted) {
  TraceOffers offers;
  if (!request.agent_token()) return offers;
  for (const auto& [rank, traces] : TracesByRank(request, job, known, wanted)) {
    ASSIGN_OR_RETURN(const TraceSet offered, OfferFor(catalogue, job.id(), rank, traces));
    for (const auto& [path, digest] : offered) {
      pb::SourceFile& file = *offers[rank].add_files();
      file.set_path(path);
      file.set_digest(digest);
    }
  }
  return offers;
}

absl::Status RecordOffers(const TeamJobs& jobs, const std::string& id, const TraceOffers& offers) {
  for (auto next = offers.begin(); next != offers.end();) {
    // Half of each limit leaves room for the last offer and for the job's record.
    Transaction batch;
    for (size_t bytes = 0; next != offers.end() && batch.writes.size() < kMaxOperations / 2 &&
                           bytes < kMaxTransactionBytes / 2;
         ++next) {
      bytes += next->second.ByteSizeLong();
      batch.Put(OfferKey(id, next->first), next->second.SerializeAsString());
    }
    RETURN_IF_ERROR(jobs.catalogue().Update([&](Transaction& transaction) -> absl::Status {
      // Nothing would ever delete the keys of a job that has just been removed.
      ASSIGN_OR_RETURN(const StoredJob job, jobs.FindById(id));
      transaction = batch;
      transaction.Expect(job.entry);
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> AdmitAgentsShard(const Store& store, const pb::JobRecord& job,
                                      const pb::SourceFile& source, Transaction& transaction) {
  // The offer is read first: no trace of another offer can be kept while this one stands.
  Entry entry;
  if (AddsLaunches(source)) {
    ASSIGN_OR_RETURN(entry, store.catalogue->Get(OfferKey(job.id(), source.rank())));
    transaction.Expect(entry);
  }
  ASSIGN_OR_RETURN(const std::vector<pb::ShardRecord> known,
                   ReadShards(store, job, job.sealed_epoch() + 1, RankSpan::Only(source.rank())));
  TraceSet traces = {{source.path(), source.digest()}};
  bool replaces = false;
  for (const pb::ShardRecord& shard : known) {
    const pb::SourceFile& kept = shard.source();
    if (kept.path() == source.path() && kept.digest() == source.digest()) return false;
    replaces |= WouldReplace(source, kept);
    if (AddsLaunches(kept)) traces.emplace(kept.path(), kept.digest());
  }
  if (replaces) {
    return absl::AbortedError(
        "the rank has another file of that name, and an agent replaces none; open the job again");
  }
  if (!AddsLaunches(source)) return true;
  ASSIGN_OR_RETURN(const TraceSet offered, ParseOffer(entry));
  if (!std::ranges::includes(offered, traces)) {
    return absl::AbortedError(
        "an agent must offer all of a rank's traces together; open the job again");
  }
  if (traces == offered) transaction.Delete(entry.key);
  return true;
}

absl::Status CheckStatedRole(const JobFiles& files, const std::string& id, const std::string& file,
                             const pb::SourceFile& source) {
  ASSIGN_OR_RETURN(auto bytes, files.Open(id, file));
  ASSIGN_OR_RETURN(const auto shard, Shard::Open(std::move(bytes)));
  if (shard->info().role() == source.role()) return absl::OkStatus();
  return InvalidArgument("the shard does not have the role that was announced");
}

}  // namespace purlin
