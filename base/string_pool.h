// Interns names, so that hot loops pass small numbers. Ids count from 0 in order of first use.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "base/strings.h"

namespace purlin {

class StringPool {
 public:
  StringPool() = default;
  StringPool(StringPool&&) = default;
  StringPool& operator=(StringPool&&) = default;

  uint32_t Intern(std::string_view text) {
    if (const auto found = ids_.find(text); found != ids_.end()) return found->second;
    const auto id = static_cast<uint32_t>(strings_.size());
    ids_.emplace(strings_.emplace_back(text), id);
    return id;
  }

  std::optional<uint32_t> Find(std::string_view text) const {
    const auto found = ids_.find(text);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

  // The reference stays valid as long as the pool, across moves too.
  const std::string& operator[](size_t id) const { return strings_[id]; }
  size_t size() const { return strings_.size(); }

 private:
  std::deque<std::string> strings_;
  absl::flat_hash_map<std::string_view, uint32_t, internal::StringHash, std::equal_to<>> ids_;
};

}  // namespace purlin
