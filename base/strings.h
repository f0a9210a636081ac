// String helpers on std::string_view, which Debian's Abseil does not accept.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace purlin {

inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }

namespace internal {
template <typename T>
decltype(auto) CatPiece(const T& piece) {
  if constexpr (std::is_same_v<T, std::string_view>) {
    return ToAbsl(piece);
  } else {
    return (piece);
  }
}

struct StringHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const;
};
}  // namespace internal

template <typename... Pieces>
std::string StrCat(const Pieces&... pieces) {
  return absl::StrCat(internal::CatPiece(pieces)...);
}

template <typename... Pieces>
void StrAppend(std::string* text, const Pieces&... pieces) {
  absl::StrAppend(text, internal::CatPiece(pieces)...);
}

// A hash map that is searched by std::string_view. Its order must never reach output.
template <typename Value>
using StringMap = absl::flat_hash_map<std::string, Value, internal::StringHash, std::equal_to<>>;

// Case here is ASCII case.
std::string Lower(std::string_view text);
std::string Upper(std::string_view text);
bool EqualsIgnoringCase(std::string_view a, std::string_view b);
bool Contains(std::string_view text, std::string_view part);
bool ContainsIgnoringCase(std::string_view text, std::string_view part);
std::string_view Trim(std::string_view text);

// The pieces point into `text`.
std::vector<std::string_view> Split(std::string_view text, char separator);
std::vector<std::string_view> SplitWords(std::string_view text);
std::string Join(std::span<const std::string> pieces, std::string_view separator);

// "a, b, c and 4 more".
std::string ListSome(std::span<const std::string> items, size_t most);

// "0-3, 7, 9-10" for sorted, distinct numbers.
std::string ListRanges(std::span<const int64_t> numbers);

// "1 launch", "1,200 launches". The plural defaults to the noun with an s.
std::string Counted(int64_t count, std::string_view noun, std::string_view plural = {});

// Orders runs of digits by value, so that node2 comes before node10.
bool NaturalLess(std::string_view a, std::string_view b);

}  // namespace purlin
