#include "ingest/formats/format.h"

#include "ingest/paths.h"
#include "proto/skip_kinds.h"

namespace purlin {

absl::Status CheckCounterCount(size_t counters) {
  if (counters <= kMostCounters) return absl::OkStatus();
  return InvalidArgument("it names more counters than the limit of %d", kMostCounters);
}

std::string_view InputFile::folder() const { return FolderOf(path); }

std::string_view InputFile::name() const { return NameOf(path); }

absl::StatusOr<ByteStream*> ReadContext::OpenBytes() {
  // A second reading of the file is not more progress.
  ASSIGN_OR_RETURN(auto stream,
                   OpenFileStream(file_.location, streams_.empty() ? progress_ : nullptr));
  return streams_.emplace_back(Decompress(std::move(stream))).get();
}

absl::StatusOr<ByteStream*> ReadContext::OpenText() {
  RETURN_IF_ERROR(OpenBytes().status());
  streams_.back() = DecodeText(std::move(streams_.back()));
  return streams_.back().get();
}

ShardWriter& ReadContext::NewShard(pb::ShardInfo::Role role) {
  ShardWriter& shard = shards_.emplace_back(scratch_);
  shard.info().set_role(role);
  return shard;
}

absl::StatusOr<std::vector<std::shared_ptr<const ByteSource>>> ReadContext::Finish(
    std::string_view format) {
  for (const std::unique_ptr<ByteStream>& stream : streams_) {
    const std::string damage = stream->damage();
    if (damage.empty()) continue;
    ShardWriter& last = shards_.empty() ? NewShard(pb::ShardInfo::CONTEXT) : shards_.back();
    CountSkip(*last.info().mutable_skips(), skips::kDamagedFile, {.detail = damage});
    break;
  }
  const bool in_pass = !PassOf(file_.folder()).empty();
  std::vector<std::shared_ptr<const ByteSource>> finished;
  for (ShardWriter& shard : shards_) {
    shard.info().set_format(std::string(format));
    // A trace taken along with a counter pass is one more run of the same launches.
    if (in_pass && shard.info().role() == pb::ShardInfo::LAUNCHES) {
      shard.info().set_role(pb::ShardInfo::RERUN);
    }
    ASSIGN_OR_RETURN(finished.emplace_back(), shard.Finish());
  }
  return finished;
}

}  // namespace purlin
