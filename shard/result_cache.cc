#include "shard/result_cache.h"

#include <utility>

namespace purlin {

std::optional<std::string> ScratchCache::Get(const std::string& key) {
  std::unique_lock lock(mutex_);
  const auto found = values_.find(key);
  if (found == values_.end()) return std::nullopt;
  const std::shared_ptr<const ScratchBlob> blob = found->second;
  lock.unlock();
  std::string value(blob->size(), '\0');
  if (!blob->Read(0, value).ok()) return std::nullopt;
  return value;
}

void ScratchCache::Put(const std::string& key, std::string_view value) {
  auto blob = std::make_shared<ScratchBlob>(space_);
  if (!blob->Append(value).ok() || !blob->Seal().ok()) return;
  const std::lock_guard lock(mutex_);
  values_[key] = std::move(blob);
}

}  // namespace purlin
