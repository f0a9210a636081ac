#include "shard/shard_footer.h"

#include "shard/column_chunk.h"
#include "shard/raw_bytes.h"

namespace purlin {

std::string EncodeShardTail(const pb::ShardFooter& footer) {
  std::string tail;
  AppendPacked(footer.SerializeAsString(), tail);
  AppendRaw<uint32_t>(tail.size(), tail);
  tail += kShardMagic;
  return tail;
}

absl::StatusOr<uint64_t> ReadShardFooter(const ByteSource& bytes, pb::ShardFooter& footer) {
  constexpr size_t kMaxFooterBytes = 1 << 30;
  std::string head(kShardFrameBytes, '\0');
  std::string tail(kShardFrameBytes, '\0');
  if (bytes.size() < 2 * kShardFrameBytes) return DataLoss("too short to be a shard");
  RETURN_IF_ERROR(bytes.Read(0, head));
  RETURN_IF_ERROR(bytes.Read(bytes.size() - kShardFrameBytes, tail));
  if (!head.starts_with(kShardMagic)) return DataLoss("not a shard");
  if (const auto version = ReadRaw<uint32_t>(&head[kShardMagic.size()]); version != kShardVersion) {
    return FailedPrecondition("the shard has format version %d, and this build reads version %d",
                              version, kShardVersion);
  }
  const auto size = ReadRaw<uint32_t>(tail.data());
  if (!tail.ends_with(kShardMagic) || size > bytes.size() - 2 * kShardFrameBytes) {
    return DataLoss("the shard is cut short");
  }
  std::string packed(size, '\0');
  const uint64_t offset = bytes.size() - kShardFrameBytes - size;
  RETURN_IF_ERROR(bytes.Read(offset, packed));
  ASSIGN_OR_RETURN(const std::string unpacked, Unpack(packed, kMaxFooterBytes));
  if (!footer.ParseFromString(unpacked)) return DataLoss("the shard's index is malformed");
  return offset;
}

}  // namespace purlin
