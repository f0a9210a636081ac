#include "gpu/product_name.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/strings.h"

namespace purlin {
namespace {

bool IsPunctuation(char c) { return !absl::ascii_isalnum(c); }

// The next run of letters and digits, which leaves `rest`. Empty at the end.
std::string_view TakeWord(std::string_view& rest) {
  const auto* const first = std::ranges::find_if_not(rest, IsPunctuation);
  const std::string_view word(first, std::find_if(first, rest.end(), IsPunctuation));
  rest = {word.end(), rest.end()};
  return word;
}

}  // namespace

std::string LettersAndDigits(std::string_view name) {
  std::string plain = Upper(name);
  std::erase_if(plain, IsPunctuation);
  return plain;
}

bool ProductNames(std::string_view product, std::string_view model) {
  for (std::string_view wanted = TakeWord(model); !wanted.empty(); wanted = TakeWord(model)) {
    std::string_view rest = product;
    std::string_view word = TakeWord(rest);
    while (!word.empty() && !EqualsIgnoringCase(word, wanted)) word = TakeWord(rest);
    if (word.empty()) return false;
  }
  return true;
}

std::string InstinctModelIn(std::string_view product) {
  const std::string upper = Upper(product);
  std::string_view rest = upper;
  for (std::string_view word = TakeWord(rest); !word.empty(); word = TakeWord(rest)) {
    const bool is_instinct =
        word.size() > 2 && word.starts_with("MI") && absl::ascii_isdigit(word[2]);
    if (is_instinct && !word.ends_with('0')) return std::string(word);
  }
  return "";
}

}  // namespace purlin
