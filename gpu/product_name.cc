#include "gpu/product_name.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/strings.h"

namespace purlin {
namespace {

bool IsPunctuation(char c) { return !absl::ascii_isalnum(c); }

std::string Spaced(std::string_view name) {
  std::string words = Upper(StrCat(" ", name, " "));
  std::ranges::replace_if(words, IsPunctuation, ' ');
  return words;
}

}  // namespace

std::string LettersAndDigits(std::string_view name) {
  std::string plain = Upper(name);
  std::erase_if(plain, IsPunctuation);
  return plain;
}

bool ProductNames(std::string_view product, std::string_view model) {
  const std::string ours = Spaced(product);
  const std::string wanted = Spaced(model);
  return std::ranges::all_of(SplitWords(wanted), [&](std::string_view word) {
    return Contains(ours, StrCat(" ", word, " "));
  });
}

std::string InstinctModelIn(std::string_view product) {
  const std::string words = Spaced(product);
  for (const std::string_view word : SplitWords(words)) {
    const bool is_instinct =
        word.size() > 2 && word.starts_with("MI") && absl::ascii_isdigit(word[2]);
    if (is_instinct && !word.ends_with('0')) return std::string(word);
  }
  return "";
}

}  // namespace purlin
