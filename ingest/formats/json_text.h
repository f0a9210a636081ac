// JSON as plain text, for json_stream.cc: where a value ends, and how to mend one that a profiler
// wrote without escaping.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace purlin {

inline constexpr std::string_view kJsonSpace = " \t\r\n";

// The first position from `at` on that is not white space, or the size.
size_t SkipJsonSpace(std::string_view text, size_t at);

// Finds the end of one value in text that arrives in pieces. It checks only enough to notice soon
// when an unescaped quote or a lost brace has thrown it off.
class JsonScanner {
 public:
  enum class State { kNeedsMore, kDone, kBroken };

  // Returns how many bytes belong to the value.
  size_t Feed(std::string_view text);
  State state() const { return state_; }

 private:
  size_t FeedString(std::string_view text, size_t at);
  // False if the byte lies beyond the value.
  bool FeedStructure(char c);

  State state_ = State::kNeedsMore;
  int64_t depth_ = 0;
  uint64_t objects_ = 0;  // a bit for each of the innermost open containers: 1 for an object
  char previous_ = 0;     // outside strings and white space
  bool in_string_ = false;
  bool escaped_ = false;
};

// Offers `accept` ways to make `text` valid until it takes one: stray bytes, escapes and numbers
// are mended, then each string in turn is taken to run on past quotes that were not escaped.
bool MendJson(std::string_view text, const std::function<bool(const std::string&)>& accept);

}  // namespace purlin
