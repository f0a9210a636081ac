#include "base/fit_names.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/strings.h"
#include "base/utf8.h"

namespace purlin {
namespace {

constexpr std::string_view kEllipsis = "…";

bool IsWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

std::string CutEnd(std::string_view text, size_t width) {
  if (DisplayWidth(text) <= width) return std::string(text);
  return StrCat(FirstColumns(text, width - 1), kEllipsis);
}

// The start of `text`, then the place where it parts from `other`.
std::string AroundDifference(std::string_view text, std::string_view other, size_t width) {
  auto at = static_cast<size_t>(std::ranges::mismatch(text, other).in1 - text.begin());
  const size_t earliest = at - std::min(at, width / 5);
  while (at > earliest && IsWordCharacter(text[at - 1]) && text[at - 1] != '_') --at;
  while (at > 0 && at < text.size() && U8_IS_TRAIL(text[at])) --at;
  const std::string_view head = FirstColumns(text, width / 2);
  if (at <= head.size()) return CutEnd(text, width);
  return StrCat(head, kEllipsis, CutEnd(text.substr(at), width - DisplayWidth(head) - 1));
}

// Names that were cut to the same text show where each differs from the one most like it.
void TellApart(const std::vector<std::string>& spellings, std::vector<size_t> clash, size_t width,
               std::vector<std::string>& fitted) {
  std::ranges::sort(clash, {}, [&](size_t i) -> const std::string& { return spellings[i]; });
  for (size_t i = 0; i < clash.size(); ++i) {
    const std::string& text = spellings[clash[i]];
    const std::string& before = spellings[clash[i > 0 ? i - 1 : i + 1]];
    const std::string& after = spellings[clash[i + 1 < clash.size() ? i + 1 : i - 1]];
    const bool nearer_before =
        std::ranges::mismatch(text, before).in1 > std::ranges::mismatch(text, after).in1;
    fitted[clash[i]] = AroundDifference(text, nearer_before ? before : after, width);
  }
}

// Names that share a short form go on from the word at which they first differ.
void AppendDifference(const std::vector<std::string>& whole, const std::vector<size_t>& sharers,
                      std::vector<std::string>& spellings) {
  std::string_view common = whole[sharers.front()];
  for (const size_t i : sharers) {
    common = common.substr(0, std::ranges::mismatch(common, whole[i]).in1 - common.begin());
  }
  const size_t word = common.find_last_of(" _:<(") + 1;
  for (const size_t i : sharers) {
    if (spellings[i] != whole[i]) StrAppend(&spellings[i], " ", kEllipsis, whole[i].substr(word));
  }
}

}  // namespace

std::vector<std::string> FitNames(std::span<const std::string> names, size_t width,
                                  ShortenName shorten) {
  width = std::max<size_t>(width, 8);
  std::map<std::string_view, size_t> number_of;
  std::vector<std::string> whole;
  std::vector<std::string> spellings;
  std::map<std::string, std::vector<size_t>> uses;
  for (const std::string& name : names) {
    if (!number_of.try_emplace(name, whole.size()).second) continue;
    whole.push_back(Printable(name));
    const bool fits = DisplayWidth(whole.back()) <= width;
    spellings.push_back(fits || shorten == nullptr ? whole.back() : Printable(shorten(name)));
    uses[spellings.back()].push_back(whole.size() - 1);
  }
  for (const auto& [text, sharers] : uses) {
    if (sharers.size() > 1) AppendDifference(whole, sharers, spellings);
  }

  std::vector<std::string> fitted;
  std::map<std::string, std::vector<size_t>> clashes;
  for (size_t i = 0; i < whole.size(); ++i) {
    fitted.push_back(CutEnd(spellings[i], width));
    if (fitted[i] != spellings[i]) clashes[fitted[i]].push_back(i);
  }
  for (const auto& [text, clash] : clashes) {
    if (clash.size() > 1) TellApart(spellings, clash, width, fitted);
  }

  std::set<std::string> taken;
  std::map<std::string, int> copies;
  for (std::string& text : fitted) {
    const std::string wanted = text;
    while (!taken.insert(text).second) {
      const std::string mark = StrCat(" #", ++copies[wanted] + 1);
      text = CutEnd(wanted, std::max(width, mark.size() + 1) - mark.size()) + mark;
    }
  }

  std::vector<std::string> result;
  result.reserve(names.size());
  for (const std::string& name : names) result.push_back(fitted[number_of[name]]);
  return result;
}

}  // namespace purlin
