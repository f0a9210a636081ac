#include "store/s3/download.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>
#include <utility>

#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {
namespace {

// Most shards fit in one, and moving one takes about as long as S3's wait for the first byte.
constexpr uint64_t kS3BlockBytes = 4 << 20;

// A GET, since the reply to a HEAD cannot tell a missing key from a missing bucket or a proxy's
// 404.
S3Request RangeRequest(const std::string& key, uint64_t start, uint64_t bytes) {
  return {.key = key,
          .headers = {{"range", StrCat("bytes=", start, "-", start + bytes - 1)}},
          .expected_errors = {"NoSuchKey", "InvalidRange"}};
}

// Of the object that a block came from. Null unless the reply holds exactly that block.
std::optional<ObjectVersion> VersionOfBlock(const S3Reply& reply, uint64_t start) {
  ObjectVersion version = {reply.Header("etag"), reply.body.size()};
  if (reply.status == 206) {
    const std::string range = reply.Header("content-range");
    const std::optional<int64_t> size = ParseInt(range.substr(range.rfind('/') + 1));
    if (!range.starts_with(StrCat("bytes ", start, "-")) || !size || *size < 0) return std::nullopt;
    version.size = *size;
  } else if (reply.status != 200 || start > 0) {
    return std::nullopt;
  }
  const bool whole =
      start <= version.size && reply.body.size() == std::min(kS3BlockBytes, version.size - start);
  return whole && !version.etag.empty() ? std::optional(version) : std::nullopt;
}

class S3Object : public ByteSource {
 public:
  S3Object(S3Client& client, BlockCache& cache, std::string key, ObjectVersion version)
      : client_(client), cache_(cache), key_(std::move(key)), version_(std::move(version)) {}

  uint64_t size() const override { return version_.size; }

  void Keep(uint64_t block, std::string bytes) const {
    if (cache_.Put({key_, block}, version_, bytes)) return;
    const std::lock_guard lock(uncached_mutex_);
    uncached_.emplace(block, std::move(bytes));
  }

 private:
  absl::Status ReadWithinBounds(uint64_t offset, std::span<char> out) const override {
    while (!out.empty()) {
      const uint64_t within = offset % kS3BlockBytes;
      const size_t size = std::min<uint64_t>(out.size(), kS3BlockBytes - within);
      RETURN_IF_ERROR(ReadInBlock(offset / kS3BlockBytes, within, out.first(size)));
      offset += size;
      out = out.subspan(size);
    }
    return absl::OkStatus();
  }

  bool ReadKept(uint64_t block, uint64_t within, std::span<char> out) const {
    if (cache_.Read({key_, block}, version_, within, out)) return true;
    const std::lock_guard lock(uncached_mutex_);
    if (!uncached_ || uncached_->first != block) return false;
    uncached_->second.copy(out.data(), out.size(), within);
    return true;
  }

  absl::Status ReadInBlock(uint64_t block, uint64_t within, std::span<char> out) const {
    if (ReadKept(block, within, out)) return absl::OkStatus();
    const std::lock_guard lock(fetching_[block % fetching_.size()]);
    if (ReadKept(block, within, out)) return absl::OkStatus();
    const uint64_t start = block * kS3BlockBytes;
    ASSIGN_OR_RETURN(S3Reply reply, client_.Send(RangeRequest(key_, start, kS3BlockBytes)));
    // Whoever opens it again learns what has become of it.
    if (VersionOfBlock(reply, start) != version_)
      return client_.Failure(key_, "the object changed while it was read");
    reply.body.copy(out.data(), out.size(), within);
    Keep(block, std::move(reply.body));
    return absl::OkStatus();
  }

  S3Client& client_;
  BlockCache& cache_;
  const std::string key_;
  const ObjectVersion version_;

  // Threads that miss the same block wait for one request.
  mutable std::array<std::mutex, 16> fetching_;
  // The latest block that the cache had no room for. Reads are small, and mostly in order.
  mutable std::mutex uncached_mutex_;
  mutable std::optional<std::pair<uint64_t, std::string>> uncached_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const ByteSource>> OpenS3Object(S3Client& client, BlockCache& cache,
                                                               const std::string& key) {
  S3Request request = RangeRequest(key, 0, kS3BlockBytes);
  const std::optional<ObjectVersion> cached = cache.VersionOf({key, 0});
  if (cached) request.headers["if-none-match"] = cached->etag;
  ASSIGN_OR_RETURN(S3Reply reply, client.Send(request));
  if (reply.error == "NoSuchKey") return NotFound("%s does not exist", client.Describe(key));
  // An empty object has no first byte.
  if (reply.error == "InvalidRange") return BytesInMemory("");
  if (cached && reply.status == 304) return std::make_shared<S3Object>(client, cache, key, *cached);
  const std::optional<ObjectVersion> version = VersionOfBlock(reply, 0);
  if (!version) return client.Failure(key, "the reply is not the range that was asked for");
  const auto object = std::make_shared<S3Object>(client, cache, key, *version);
  object->Keep(0, std::move(reply.body));
  return object;
}

absl::StatusOr<std::string> ReadS3Header(S3Client& client, const std::string& key,
                                         const std::string& name) {
  ASSIGN_OR_RETURN(const S3Reply reply, client.Send(RangeRequest(key, 0, 1)));
  return reply.Header(name);
}

}  // namespace purlin
