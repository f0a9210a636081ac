#include "ingest/formats/format.h"

#include <algorithm>

#include "ingest/paths.h"
#include "shard/skip_kinds.h"

namespace purlin {

absl::Status CheckCounterCount(size_t counters) {
  if (counters <= kMaxCounters) return absl::OkStatus();
  return InvalidArgument("it names more counters than the limit of %d", kMaxCounters);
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
  shards_.push_back({std::make_unique<ShardWriter>(scratch_)});
  ShardWriter& shard = *shards_.back().writer;
  shard.info().set_role(role);
  return shard;
}

absl::Status ReadContext::FinishSlot(Slot& slot, std::string_view format) {
  const std::unique_ptr<ShardWriter> shard = std::move(slot.writer);
  shard->info().set_format(std::string(format));
  // A trace taken along with a counter pass is one more run of the same launches.
  if (!PassOf(file_.folder()).empty() && shard->info().role() == pb::ShardInfo::LAUNCHES) {
    shard->info().set_role(pb::ShardInfo::RERUN);
  }
  ASSIGN_OR_RETURN(slot.bytes, shard->Finish());
  return absl::OkStatus();
}

absl::Status ReadContext::FinishEarly(ShardWriter& shard, std::string_view format) {
  const auto is_it = [&](const Slot& slot) { return slot.writer.get() == &shard; };
  return FinishSlot(*std::find_if(shards_.rbegin(), shards_.rend(), is_it), format);
}

absl::StatusOr<std::vector<std::shared_ptr<const ByteSource>>> ReadContext::Finish(
    std::string_view format) {
  std::string damage;
  for (const std::unique_ptr<ByteStream>& stream : streams_) {
    if (damage.empty()) damage = stream->damage();
    has_escaped_ = has_escaped_ || stream->has_escaped();
  }
  if (!damage.empty() || has_escaped_) {
    const bool is_open = !shards_.empty() && shards_.back().writer != nullptr;
    ShardWriter& last = is_open ? *shards_.back().writer : NewShard(pb::ShardInfo::CONTEXT);
    Skips& counted = *last.info().mutable_skips();
    if (!damage.empty()) CountSkip(counted, skips::kDamagedFile, {.detail = damage});
    if (has_escaped_) CountSkip(counted, skips::kUndecodableText);
  }
  std::vector<std::shared_ptr<const ByteSource>> finished;
  for (Slot& slot : shards_) {
    if (slot.writer != nullptr) RETURN_IF_ERROR(FinishSlot(slot, format));
    finished.push_back(slot.bytes);
  }
  return finished;
}

}  // namespace purlin
