// Changes what a finished shard says about itself, for facts that only other files could show.
#pragma once

#include <functional>
#include <memory>

#include "base/byte_source.h"
#include "base/scratch.h"
#include "proto/messages.h"

namespace purlin {

// The result shares its tables with `shard`, which must have been written by this process.
absl::StatusOr<std::shared_ptr<const ByteSource>> RestateShard(
    std::shared_ptr<const ByteSource> shard, const std::function<void(pb::ShardInfo&)>& change,
    std::shared_ptr<ScratchSpace> scratch);

}  // namespace purlin
