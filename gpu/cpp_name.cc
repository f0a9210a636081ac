#include "gpu/cpp_name.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {
namespace {

// By how much the character at `at` changes the depth of brackets.
int DepthChange(std::string_view text, size_t at) {
  const char c = text[at];
  if (c == '(' || c == '[' || c == '{') return 1;
  if (c == ')' || c == ']' || c == '}') return -1;
  if (c != '<' && c != '>') return 0;
  const std::string_view before = text.substr(0, at);
  if (before.ends_with("operator") || before.ends_with("operator<") || before.ends_with('-')) {
    return 0;
  }
  return c == '<' ? 1 : -1;
}

NamePart PartOf(std::string_view text) {
  const auto* const end = std::ranges::find_if(
      text, [](char c) { return !absl::ascii_isalnum(c) && c != '_' && c != '$'; });
  const size_t size = end - text.begin();
  NamePart part = {.text = text, .identifier = text.substr(0, size)};
  if (!text.substr(size).starts_with('<')) return part;
  size_t at = size + 1;
  for (int depth = 1; at < text.size(); ++at) {
    depth += DepthChange(text, at);
    if (depth == 0) break;
  }
  part.arguments = Trim(text.substr(size + 1, at - size - 1));
  return part;
}

int NumberBefore(std::string_view text, char end, int fallback) {
  constexpr int64_t kMaxLambdas = 1 << 20;  // keeps a damaged name's number within an int
  const int64_t number = ParseInt(text.substr(0, text.find(end))).value_or(fallback);
  return number >= 0 && number < kMaxLambdas ? static_cast<int>(number) : fallback;
}

}  // namespace

std::vector<std::string_view> SplitOutsideBrackets(std::string_view text,
                                                   std::string_view separator) {
  std::vector<std::string_view> pieces;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    depth = std::max(0, depth + DepthChange(text, at));
    if (depth > 0 || at < start || !text.substr(at).starts_with(separator)) continue;
    pieces.push_back(Trim(text.substr(start, at - start)));
    start = at + separator.size();
  }
  pieces.push_back(Trim(text.substr(start)));
  return pieces;
}

std::vector<NamePart> NameParts(std::string_view name) {
  std::vector<NamePart> parts;
  for (const std::string_view text : SplitOutsideBrackets(name, "::")) {
    parts.push_back(PartOf(text));
  }
  return parts;
}

std::vector<std::string_view> TemplateArguments(const NamePart& part) {
  if (part.arguments.empty()) return {};
  return SplitOutsideBrackets(part.arguments, ",");
}

int LambdaNumber(const NamePart& part) {
  constexpr std::string_view kQuoted = "'lambda";  // 'lambda', 'lambda0', 'lambda1'...
  const std::string_view text = part.text;
  if (text.starts_with("{lambda")) return NumberBefore(text.substr(text.rfind('#') + 1), '}', 1);
  if (text.starts_with(kQuoted)) return NumberBefore(text.substr(kQuoted.size()), '\'', -1) + 2;
  if (text.starts_with("$_")) return NumberBefore(part.identifier.substr(2), ' ', 0) + 1;
  return 0;
}

}  // namespace purlin
