#include "analysis/timeline/cached_bytes.h"

#include <algorithm>
#include <utility>

#include "base/strings.h"

namespace purlin {
namespace {

// A few chunks of slices. Smaller pages would only make more look-ups.
constexpr size_t kPageBytes = 64 << 10;

std::string_view PageOf(std::string_view whole, uint64_t number) {
  return whole.substr(std::min(whole.size(), number * kPageBytes), kPageBytes);
}

}  // namespace

void CachedBytes::Keep(ResultCache& cache, const std::string& key, std::string_view bytes,
                       size_t most) {
  // The first page comes last, so that whoever finds it finds the others too.
  for (size_t page = (std::min(bytes.size(), most) + kPageBytes - 1) / kPageBytes; page-- > 0;)
    cache.Put(StrCat(key, "/", page), PageOf(bytes, page));
}

absl::StatusOr<std::string_view> CachedBytes::Page(uint64_t number) {
  if (whole_) return PageOf(*whole_, number);
  if (const auto read = pages_.find(number); read != pages_.end()) return read->second;
  if (std::optional<std::string> page = cache_->Get(StrCat(key_, "/", number)))
    return pages_[number] = *std::move(page);
  ASSIGN_OR_RETURN(whole_, make_());
  Keep(*cache_, key_, *whole_);
  // As when a shard was damaged meanwhile. What was read so far does not fit the rest.
  for (const auto& [earlier, page] : pages_) {
    if (page != PageOf(*whole_, earlier))
      return absl::UnavailableError("the job's files changed while they were read; try again");
  }
  return PageOf(*whole_, number);
}

absl::StatusOr<std::string> CachedBytes::Read(uint64_t offset, uint64_t size) {
  std::string bytes;
  while (bytes.size() < size) {
    const uint64_t at = offset + bytes.size();
    ASSIGN_OR_RETURN(const std::string_view page, Page(at / kPageBytes));
    if (at % kPageBytes >= page.size()) return DataLoss("a kept timeline ends too soon");
    bytes += page.substr(at % kPageBytes, size - bytes.size());
  }
  return bytes;
}

}  // namespace purlin
