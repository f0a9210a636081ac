#include "ingest/agent/sender.h"

#include <map>

#include "base/retry.h"
#include "ingest/delivery.h"

namespace purlin {
namespace {

std::map<int, Delivery> DeliveriesByRank(const SpooledCapture& spooled) {
  std::map<int, Delivery> ranks;
  for (const pb::SpoolEntry::Shard& shard : spooled.entry.shards()) {
    Delivery& delivery = ranks[shard.source().rank()];
    pb::OpenJobRequest& request = delivery.request;
    if (delivery.shards.empty()) {
      request.set_name(spooled.entry.capture().job());
      request.set_existing(pb::ADD);
      request.set_server_seals(true);
      request.set_ranks_given(true);
      *request.mutable_settings() = spooled.entry.settings();
    }
    // Ranks inferred on two nodes would have the same numbers, and the server then refuses them.
    if (!shard.rank_stated()) request.set_ranks_given(false);
    *request.add_files() = shard.source();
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

absl::Status SendSpooled(PushApi& server, const SpooledCapture& spooled) {
  absl::Status refusal;
  for (const auto& [rank, delivery] : DeliveriesByRank(spooled)) {
    absl::Status status = SendRank(server, rank, delivery);
    // A second try goes to another server, or into the job's next epoch.
    if (MayPass(status)) status = SendRank(server, rank, delivery);
    if (!status.ok() && !IsRefusal(status)) return status;
    refusal.Update(status);
  }
  return refusal;
}

}  // namespace purlin
