// A fixed map from a few names to values, for loops that look up every key of a large file.
//
//   constexpr KeyTable<int> kSizes = {{"half", 2}, {"float", 4}};
//   kSizes.Find("half");  // 2; 0 for a name that is not there
#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <string_view>
#include <utility>

namespace purlin {

template <typename Value>
class KeyTable {
 public:
  // Fewer than kSlots names, none of them empty.
  constexpr KeyTable(std::initializer_list<std::pair<std::string_view, Value>> entries) {
    for (const auto& [key, value] : entries) {
      const size_t slot = SlotOf(key);
      keys_[slot] = key;
      values_[slot] = value;
    }
  }

  constexpr Value Find(std::string_view key) const {
    return key.empty() ? Value() : values_[SlotOf(key)];
  }

 private:
  static constexpr size_t kSlots = 128;

  // The key's own, or a free one. Its length and its ends tell names apart without reading them.
  constexpr size_t SlotOf(std::string_view key) const {
    size_t slot = (key.size() * 37 + static_cast<size_t>(key.front() * 5 + key.back())) % kSlots;
    while (!keys_[slot].empty() && keys_[slot] != key) slot = (slot + 1) % kSlots;
    return slot;
  }

  std::array<std::string_view, kSlots> keys_ = {};
  std::array<Value, kSlots> values_ = {};
};

}  // namespace purlin
