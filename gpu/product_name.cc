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

}  // namespace purlin
