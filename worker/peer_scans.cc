#include "worker/peer_scans.h"

#include "base/query_control.h"
#include "worker/scan_memory.h"
#include "worker/stored_shards.h"

namespace purlin {

namespace {

// Makes `place` large enough for the job too.
absl::Status ReserveForPeer(Admission& admission, const pb::JobRecord& job,
                            std::unique_ptr<Admission::Place>& place) {
  const ResolvedSource source = {.members = {{.job = job}}};
  const MemoryNeed need = {Lane::kPeerRanges, MemoryForScan({&source, 1}, false).bytes};
  if (place == nullptr) place = admission.TryEnter(job.team(), need);
  if (place != nullptr && (need.bytes <= place->need().bytes || admission.TryChange(*place, need)))
    return absl::OkStatus();
  return absl::ResourceExhaustedError("this worker is busy");
}

}  // namespace

std::shared_ptr<const JobOrigin> OriginOf(const pb::JobRecord& job, const std::string& build,
                                          const CallPeers& call_peers) {
  if (!call_peers) return nullptr;
  return std::make_shared<const JobOrigin>(
      JobOrigin{job.id(), job.revision().stem(), build, std::bind_front(call_peers, job.team())});
}

absl::Status ScanForPeer(const Store& store, const TeamJobs& jobs, const std::string& build,
                         Admission* admission, WorkerCounters& counters, ScanCaller& caller) {
  if (QueryControl* query = QueryControl::Current()) query->SetTeam(jobs.team());
  pb::ScanRequest first;
  if (!caller.Read(first) || !first.has_start()) return InvalidArgument("the scan has no start");
  if (first.start().build() != build) return FailedPrecondition("this worker runs another build");

  std::unique_ptr<Admission::Place> place;
  const auto access = std::make_shared<ShardAccess>();
  ScanSource source;
  source.load = [&](const pb::ScannedJob& wanted) -> absl::StatusOr<JobShards> {
    access->pins.push_back(store.files->PinJob(wanted.id()));
    ASSIGN_OR_RETURN(const StoredJob job, jobs.FindById(wanted.id()));
    if (!job.record.has_revision() || job.record.revision().stem() != wanted.revision())
      return FailedPrecondition("the job has another revision by now");
    if (admission != nullptr) RETURN_IF_ERROR(ReserveForPeer(*admission, job.record, place));
    ASSIGN_OR_RETURN(const Manifest manifest, ReadCheckedManifest(store, job.record));
    return ShardsOf(store, job.record, manifest, access);
  };
  source.check_reads = [&] {
    return access->failed ? DataLoss("a shard cannot be opened here") : access->Outage();
  };
  source.count_ranks = [&](size_t ranks) {
    counters.ranks_scanned_for_peers += static_cast<int64_t>(ranks);
  };
  return ServeScan(first.start(), source, caller);
}

}  // namespace purlin
