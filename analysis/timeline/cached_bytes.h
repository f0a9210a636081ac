// A long string of bytes that lies in a ResultCache page by page, so that a reader fetches only the
// pages that it needs. If one is gone, the whole is made again.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "shard/result_cache.h"

namespace purlin {

// For one thread, and for one query: it holds on to all that it has read.
class CachedBytes {
 public:
  using Make = std::function<absl::StatusOr<std::string>()>;

  CachedBytes(ResultCache& cache, std::string key, Make make)
      : cache_(&cache), key_(std::move(key)), make_(std::move(make)) {}

  // Puts in the pages that hold the first `most` bytes.
  static void Keep(ResultCache& cache, const std::string& key, std::string_view bytes,
                   size_t most = SIZE_MAX);

  absl::StatusOr<std::string> Read(uint64_t offset, uint64_t size);

 private:
  absl::StatusOr<std::string_view> Page(uint64_t number);

  ResultCache* cache_;
  std::string key_;
  Make make_;
  std::map<uint64_t, std::string> pages_;
  std::optional<std::string> whole_;  // once it has been made
};

}  // namespace purlin
