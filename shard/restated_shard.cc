#include "shard/restated_shard.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "shard/shard_footer.h"

namespace purlin {
namespace {

// The start of one source, and then all of another.
class SplicedBytes : public ByteSource {
 public:
  SplicedBytes(std::shared_ptr<const ByteSource> head, uint64_t head_size,
               std::shared_ptr<const ByteSource> tail)
      : head_(std::move(head)), head_size_(head_size), tail_(std::move(tail)) {}

  uint64_t size() const override { return head_size_ + tail_->size(); }

 private:
  absl::Status ReadWithinBounds(uint64_t offset, std::span<char> out) const override {
    if (offset >= head_size_) return tail_->Read(offset - head_size_, out);
    const size_t from_head = std::min<uint64_t>(out.size(), head_size_ - offset);
    RETURN_IF_ERROR(head_->Read(offset, out.first(from_head)));
    return tail_->Read(0, out.subspan(from_head));
  }

  std::shared_ptr<const ByteSource> head_;
  uint64_t head_size_;
  std::shared_ptr<const ByteSource> tail_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const ByteSource>> RestateShard(
    std::shared_ptr<const ByteSource> shard, const std::function<void(pb::ShardInfo&)>& change,
    std::shared_ptr<ScratchSpace> scratch) {
  pb::ShardFooter footer;
  ASSIGN_OR_RETURN(const uint64_t footer_offset, ReadShardFooter(*shard, footer));
  change(*footer.mutable_info());

  auto tail = std::make_shared<ScratchBlob>(std::move(scratch));
  RETURN_IF_ERROR(tail->Append(EncodeShardTail(footer)));
  RETURN_IF_ERROR(tail->Seal());
  return std::make_shared<SplicedBytes>(std::move(shard), footer_offset, std::move(tail));
}

}  // namespace purlin
