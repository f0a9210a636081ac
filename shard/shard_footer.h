// What follows a shard's tables: the packed footer, its size and the closing mark.
#pragma once

#include <cstdint>
#include <string>

#include "base/byte_source.h"
#include "proto/messages.h"
#include "shard/shard_writer.h"

namespace purlin {

// At each end of a shard: the mark, and the version or the footer's size.
inline constexpr size_t kShardFrameBytes = kShardMagic.size() + sizeof(uint32_t);

std::string EncodeShardTail(const pb::ShardFooter& footer);

// Checks both ends of the shard and fills `footer`. Returns the offset at which the tail begins.
absl::StatusOr<uint64_t> ReadShardFooter(const ByteSource& bytes, pb::ShardFooter& footer);

}  // namespace purlin
