#include "ingest/delivery.h"

#include "base/digest.h"
#include "base/machine_failure.h"
#include "base/parallel.h"
#include "base/piece_reader.h"
#include "base/strings.h"
#include "ingest/read_files.h"
#include "proto/file_digest.h"
#include "shard/shard.h"

namespace purlin {
namespace {

absl::StatusOr<std::string> DigestOfShard(const std::string& path, const pb::ShardInfo& info,
                                          const LocalFile& file,
                                          const absl::StatusOr<std::string>& of_file) {
  if (FileStamp::Of(file.location) != file.stamp) {
    return absl::AbortedError(StrCat(path, " changed while it was read; push again"));
  }
  // Never the file's own, so that it counts as new once it can be read.
  if (info.format() == kUnreadableFormat) {
    return StrCat(kUnreadableDigest, Digest(path + info.skips(0).detail()));
  }
  RETURN_IF_ERROR(AsMachineFailure(of_file.status()));
  const size_t mark = path.rfind('#');
  const std::string part = mark == std::string::npos ? "" : path.substr(mark);
  return *of_file + (file.location.ends_with(part) ? "" : part);
}

}  // namespace

absl::StatusOr<Delivery> PrepareDelivery(const JobShards& job, const LocalFiles& files,
                                         Progress* progress) {
  Delivery delivery;
  for (const RankShards& rank : job.ranks) {
    for (const ShardRef& shard : rank.shards) {
      pb::SourceFile& file = *delivery.request.add_files();
      file.set_rank(rank.rank);
      file.set_path(shard.path);
      file.set_host(rank.host);
      delivery.request.add_shard_bytes(0);
      delivery.shards.push_back(shard);
    }
  }
  // One file may give several shards, and one shard may serve several ranks.
  std::map<std::string, absl::StatusOr<std::string>> digests;
  for (const ShardRef& shard : delivery.shards) digests[files.at(shard.path).location];
  std::vector<decltype(digests)::value_type*> places;
  places.reserve(digests.size());
  for (auto& place : digests) places.push_back(&place);
  if (progress != nullptr) progress->Begin("Checking", std::ssize(places));
  RETURN_IF_ERROR(ParallelFor(places.size(), [&](size_t i) {
    places[i]->second = DigestOfFile(places[i]->first);
    if (progress != nullptr) progress->Advance(1);
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(ParallelFor(delivery.shards.size(), [&](size_t i) -> absl::Status {
    pb::SourceFile& file = *delivery.request.mutable_files(static_cast<int>(i));
    ASSIGN_OR_RETURN(auto bytes, delivery.shards[i].open());
    delivery.request.set_shard_bytes(static_cast<int>(i), static_cast<int64_t>(bytes->size()));
    ASSIGN_OR_RETURN(const auto shard, Shard::Open(std::move(bytes)));
    file.set_role(shard->info().role());
    if (shard->info().has_process_id()) file.set_process_id(shard->info().process_id());
    if (file.host().empty()) file.set_host(shard->info().host());
    const LocalFile& local = files.at(file.path());
    ASSIGN_OR_RETURN(*file.mutable_digest(),
                     DigestOfShard(file.path(), shard->info(), local, digests.at(local.location)));
    return absl::OkStatus();
  }));
  return delivery;
}

absl::StatusOr<pb::OpenJobResponse> SendShards(PushApi& server, const Delivery& delivery,
                                               Progress* progress) {
  ASSIGN_OR_RETURN(pb::OpenJobResponse opened, server.OpenJob(delivery.request));
  if (progress != nullptr) progress->Begin("Sending", opened.wanted_size());
  RETURN_IF_ERROR(ParallelFor(opened.wanted_size(), [&](size_t i) -> absl::Status {
    const uint32_t position = opened.wanted(static_cast<int>(i));
    if (position >= delivery.shards.size())
      return absl::InternalError("the server wants a file that was not offered");
    ASSIGN_OR_RETURN(const auto bytes, delivery.shards[position].open());
    pb::ShardHeader header;
    *header.mutable_target() = opened.target();
    *header.mutable_source() = delivery.request.files(static_cast<int>(position));
    header.set_bytes(static_cast<int64_t>(bytes->size()));
    PieceReader pieces(*bytes);
    RETURN_IF_ERROR(server.PutShard(header, [&] { return pieces.Next(); }));
    if (progress != nullptr) progress->Advance(1);
    return absl::OkStatus();
  }));
  return opened;
}

}  // namespace purlin
