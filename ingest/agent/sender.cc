#include "ingest/agent/sender.h"

#include <map>

#include "base/retry.h"
#include "base/strings.h"
#include "ingest/delivery.h"

namespace purlin {
namespace {

// Each run of one name costs a call to find a free name. By judgement, more is a script's mistake.
constexpr int kMaxRuns = 10'000;

pb::OpenJobRequest RequestFor(const pb::SpoolEntry& entry, const std::string& job) {
  pb::OpenJobRequest request;
  request.set_name(job);
  request.set_existing(pb::ADD);
  request.set_server_seals(true);
  *request.mutable_settings() = entry.settings();
  return request;
}

void Offer(const pb::SpoolEntry::Shard& shard, pb::OpenJobRequest& request) {
  *request.add_files() = shard.source();
  request.add_shard_bytes(shard.bytes());
}

// The first of NAME, NAME.r1 and so on in which no rank has the files of another run, and which
// this token may add to. The server decides, so the nodes that share a job agree.
absl::StatusOr<std::string> ChooseJob(PushApi& server, const pb::SpoolEntry& entry) {
  const std::string& name = entry.capture().job();
  if (!entry.named_by_folder()) return name;
  pb::OpenJobRequest request = RequestFor(entry, name);
  for (const pb::SpoolEntry::Shard& shard : entry.shards()) Offer(shard, request);
  for (int run = 1; run <= kMaxRuns; ++run) {
    absl::Status status = server.OpenJob(request).status();
    if (MayPass(status)) status = server.OpenJob(request).status();
    // What is wrong with one rank must not cost the others.
    if (status.ok() || absl::IsInvalidArgument(status)) return request.name();
    if (!absl::IsAlreadyExists(status)) return status;
    request.set_name(StrCat(name, ".r", run));
  }
  return InvalidArgument("%d runs have had this folder's name; give it another", kMaxRuns);
}

// The server's advice on a clash is about the flags of `push`.
absl::Status WithoutAdvice(const absl::Status& refusal) {
  if (!absl::IsAlreadyExists(refusal)) return refusal;
  const std::string message = MessageOf(refusal);
  return absl::AlreadyExistsError(
      StrCat(message.substr(0, message.rfind(". Push ")),
             ". The job keeps what came first; `purlin push` can store these files as another"));
}

std::map<int, Delivery> DeliveriesByRank(const SpooledCapture& spooled, const std::string& job) {
  std::map<int, Delivery> ranks;
  for (const pb::SpoolEntry::Shard& shard : spooled.entry.shards()) {
    Delivery& delivery = ranks[shard.source().rank()];
    pb::OpenJobRequest& request = delivery.request;
    if (delivery.shards.empty()) {
      request = RequestFor(spooled.entry, job);
      request.set_ranks_given(true);
    }
    // Ranks inferred on two nodes would have the same numbers, and the server then refuses them.
    if (!shard.rank_stated()) request.set_ranks_given(false);
    Offer(shard, request);
    delivery.shards.push_back(spooled.ShardOf(shard));
  }
  return ranks;
}

absl::Status SendRank(PushApi& server, int rank, const Delivery& delivery) {
  ASSIGN_OR_RETURN(const pb::OpenJobResponse opened, SendShards(server, delivery));
  // A rank that a sealed epoch has already would be counted twice towards the expected ones.
  if (!opened.changed()) return absl::OkStatus();
  pb::FinishRanksRequest finish;
  finish.set_job_id(opened.target().job_id());
  finish.add_ranks(rank);
  return server.FinishRanks(finish);
}

}  // namespace

bool IsRefusal(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsAlreadyExists(status);
}

absl::StatusOr<std::string> SendSpooled(PushApi& server, const SpooledCapture& spooled) {
  ASSIGN_OR_RETURN(const std::string job, ChooseJob(server, spooled.entry));
  absl::Status refusal;
  for (const auto& [rank, delivery] : DeliveriesByRank(spooled, job)) {
    absl::Status status = SendRank(server, rank, delivery);
    // A second try goes to another server, or into the job's next epoch.
    if (MayPass(status)) status = SendRank(server, rank, delivery);
    if (!status.ok() && !IsRefusal(status)) return status;
    refusal.Update(status);
  }
  RETURN_IF_ERROR(WithoutAdvice(refusal));
  return job;
}

}  // namespace purlin
