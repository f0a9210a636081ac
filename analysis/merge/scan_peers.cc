#include "analysis/merge/scan_peers.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

#include "analysis/merge/spread_scan.h"
#include "base/parallel.h"
#include "base/turns.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

// Well below the 2 GB that a message can hold.
constexpr size_t kMaxPartBytes = size_t{1} << 30;

constinit const ScanListing* last_listing = nullptr;

bool LeavesOutFile(const Rank& rank) {
  return std::ranges::any_of(
      rank.skips, [](const pb::Skip& skip) { return skip.kind() == skips::kUnreadableFile.name; });
}

class ServedScan {
 public:
  ServedScan(const ScanSource& source, ScanListing::EncodePart encode, size_t window)
      : source_(source), encode_(std::move(encode)), window_(window) {}

  absl::Status Answer(const pb::ScanRequest& request, ScanCaller& caller) {
    for (const pb::ScannedJob& job : request.jobs()) RETURN_IF_ERROR(AddJob(job));
    std::vector<ScanPiece> pieces;
    for (const pb::ScanRequest::Piece& asked : request.pieces()) {
      ASSIGN_OR_RETURN(pieces.emplace_back(), Find(asked));
    }
    std::vector<pb::ScanReply> replies(pieces.size());
    Pipeline pipeline = {.window = window_};
    pipeline.take = [&](size_t i) { return i < pieces.size(); };
    pipeline.work = [&](size_t i) {
      if (!Reduce(pieces[i], replies[i]).ok()) replies[i].set_declined(true);
      return absl::OkStatus();
    };
    pipeline.finish = [&](size_t i) -> absl::Status {
      // After either of these, some step may have gone on without a part of its input.
      RETURN_IF_ERROR(source_.check_reads());
      RETURN_IF_ERROR(CheckCancelled());
      const pb::ScanReply reply = std::move(replies[i]);
      if (!reply.declined()) source_.count_ranks(pieces[i].ranks.size());
      LeaveTurns();
      return caller.Write(reply) ? absl::OkStatus() : absl::CancelledError("the caller has gone");
    };
    return RunPipeline(pipeline);
  }

 private:
  absl::Status AddJob(const pb::ScannedJob& wanted) {
    ASSIGN_OR_RETURN(JobShards job, source_.load(wanted));
    job.name = wanted.name();
    job.weight = wanted.weight();
    job.arch = wanted.arch();
    job.expected_ranks = wanted.expected_ranks();
    job.windowed = wanted.windowed();
    job.one_rank_chosen = wanted.has_only_rank();
    if (job.one_rank_chosen) {
      std::erase_if(job.ranks, [&](const auto& rank) { return rank.rank != wanted.only_rank(); });
    }
    if (job.ranks.size() != wanted.ranks()) return FailedPrecondition("the job has other ranks");
    jobs_[wanted.index()] = std::move(job);
    return absl::OkStatus();
  }

  absl::StatusOr<ScanPiece> Find(const pb::ScanRequest::Piece& asked) const {
    const auto job = jobs_.find(asked.job());
    if (job == jobs_.end()) return InvalidArgument("the job of a piece was not described");
    const std::span<const RankShards> ranks = job->second.ranks;
    if (asked.ranks() == 0 || asked.first() > ranks.size() ||
        asked.ranks() > ranks.size() - asked.first()) {
      return InvalidArgument("a piece lies outside its job");
    }
    return ScanPiece{&job->second, job->first, ranks.subspan(asked.first(), asked.ranks())};
  }

  // What fails here is tried by the caller, so that its errors, and its word on a damaged file, are
  // the same with any peers.
  absl::Status Reduce(const ScanPiece& piece, pb::ScanReply& reply) const {
    ASSIGN_OR_RETURN(const std::vector<Rank> ranks, JoinPiece(piece));
    if (std::ranges::any_of(ranks, LeavesOutFile)) return DataLoss("a file was left out");
    ASSIGN_OR_RETURN(std::string part, encode_(piece, ranks));
    if (part.size() > kMaxPartBytes) return FailedPrecondition("the part is too large to send");
    reply.set_notes(EncodeValue(RankNote::OfEach(ranks)));
    reply.set_part(std::move(part));
    return absl::OkStatus();
  }

  const ScanSource& source_;
  const ScanListing::EncodePart encode_;
  const size_t window_;
  std::map<size_t, JobShards> jobs_;
};

}  // namespace

ScanListing::ScanListing(std::string_view name, size_t max_at_once, Load load) noexcept
    : name(name), max_at_once(max_at_once), load(load), next_(last_listing) {
  // A peer would decode one scan's inputs as the other's.
  if (Find(name) != nullptr) std::abort();
  last_listing = this;
}

const ScanListing* ScanListing::Find(std::string_view name) {
  const ScanListing* listing = last_listing;
  while (listing != nullptr && listing->name != name) listing = listing->next_;
  return listing;
}

absl::Status ServeScan(const pb::ScanStart& start, const ScanSource& source, ScanCaller& caller) {
  const ScanListing* listing = ScanListing::Find(start.scan());
  if (listing == nullptr) return NotFound("there is no scan called '%s'", start.scan());
  ASSIGN_OR_RETURN(ScanListing::EncodePart encode, listing->load(start.inputs()));
  const size_t window = PieceScan{.max_at_once = listing->max_at_once}.Window();
  ServedScan scan(source, std::move(encode), window);
  pb::ScanReply ready;
  ready.set_threads(std::min(ThreadCount(), window));
  if (!caller.Write(ready)) return absl::OkStatus();
  for (pb::ScanRequest request; LeaveTurns(), caller.Read(request);) {
    RETURN_IF_ERROR(scan.Answer(request, caller));
  }
  return absl::OkStatus();
}

}  // namespace purlin
