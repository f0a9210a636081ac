#include "commands/analyze/demangle.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <cxxabi.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace purlin {
namespace {

// These bound the demangler's memory and time. They are judgements: a name that passes one is left
// mangled, which loses nothing.
constexpr size_t kMaxNameBytes = 64 << 10;
constexpr size_t kMaxTrialBytes = 1 << 20;
constexpr double kMaxParameterGrowth = 1 << 14;
constexpr int kMaxPacks = 3;

// A place in a mangled name: the number in "S1A_" or "T0_".
struct Reference {
  size_t first;
  size_t size;
};

// Parts of identifiers may be among them, which does no harm.
std::vector<Reference> ReferencesOf(std::string_view name, char kind) {
  std::vector<Reference> references;
  for (size_t end = name.find('_'); end != std::string_view::npos; end = name.find('_', end + 1)) {
    for (size_t size = 0; size < end; ++size) {
      const char c = name[end - size - 1];
      if (c == kind) references.push_back({end - size, size});
      // The demangler takes no name that is long enough to need a third digit.
      const bool is_digit = size < 2 ? absl::ascii_isdigit(c) || absl::ascii_isupper(c) : c == '0';
      if (c == kind || !is_digit) break;
    }
  }
  return references;
}

int CountOf(std::string_view name, std::string_view part) {
  int count = 0;
  for (size_t at = name.find(part); at != std::string_view::npos; at = name.find(part, at + 1)) {
    ++count;
  }
  return count;
}

// Template parameters multiply one another only across nested functions ("Z") and packs ("Dp").
bool ParametersStaySmall(std::string_view name) {
  const double levels = CountOf(name, "Z");
  const auto parameters = static_cast<double>(ReferencesOf(name, 'T').size());
  return CountOf(name, "Dp") <= kMaxPacks &&
         std::pow(1 + parameters / levels, levels) <= kMaxParameterGrowth;
}

std::optional<std::string> TryDemangle(const std::string& name) {
  int status = 0;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, &status), &std::free);
  return text == nullptr ? std::nullopt : std::optional<std::string>(text.get());
}

}  // namespace

// Each substitution at most doubles the text. So all start as "S0_", which stands for one of the
// first parts, and are put back no more at a time than the length so far makes safe.
std::string Demangled(const std::string& name) {
  if (!name.starts_with("_Z") || name.size() > kMaxNameBytes || !ParametersStaySmall(name))
    return name;
  const std::vector<Reference> substitutions = ReferencesOf(name, 'S');
  size_t restored = 0;
  size_t length = name.size();
  while (length <= kMaxNameBytes) {
    restored += std::bit_width(kMaxTrialBytes / std::max(length, name.size())) - 1;
    std::string trial = name;
    for (size_t i = restored; i < substitutions.size(); ++i) {
      trial.replace(substitutions[i].first, substitutions[i].size, substitutions[i].size, '0');
    }
    const std::optional<std::string> text = TryDemangle(trial);
    if (!text) break;
    length = text->size();
    if (trial == name && length <= kMaxNameBytes) return *text;
  }
  return name;
}

std::string KernelNameAtLevel(const std::string& name, int level) {
  const std::string whole = absl::StrReplaceAll(Demangled(name), {{"(anonymous namespace)::", ""}});
  std::string shortened;
  int depth = 0;
  for (size_t i = 0; i < whole.size(); ++i) {
    const char c = whole[i];
    if (c == '<') ++depth;
    if (depth < level && whole.compare(i, 2, "::") == 0 && !shortened.empty() &&
        (absl::ascii_isalnum(shortened.back()) || shortened.back() == '_')) {
      while (!shortened.empty() &&
             (absl::ascii_isalnum(shortened.back()) || shortened.back() == '_'))
        shortened.pop_back();
      ++i;
    } else if (depth < level) {
      shortened += c;
    }
    if (c == '>' && depth > 0) --depth;
  }
  return shortened.empty() ? whole : shortened;
}

}  // namespace purlin
