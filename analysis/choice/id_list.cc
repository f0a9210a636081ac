#include "analysis/choice/id_list.h"

#include <re2/re2.h>

#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {
namespace {

// Eighteen digits leave room to add 1.
constexpr LazyRE2 kIdItem = {
    R"(([<>]=?)\s*(\d{1,18})\b|(\d{1,18})\b(?:\s*([-:–])\s*(?:(\d{1,18})\b)?)?)"};
constexpr LazyRE2 kIdSeparator = {R"([\s,;]*)"};
// In "1,000" the comma does not separate two IDs.
constexpr LazyRE2 kGroupedDigits = {R"(\d,0\d\d\b)"};
constexpr LazyRE2 kRangeSign = {R"([-:–])"};
constexpr LazyRE2 kOtherSign = {R"([<>]=?|[,;])"};

IdRange RangeOfBound(std::string_view sign, int64_t bound) {
  const int64_t step = sign.ends_with('=') ? 0 : 1;
  return sign.front() == '>' ? IdRange{bound + step, IdRange::kOpen} : IdRange{0, bound - step};
}

}  // namespace

std::optional<std::vector<IdRange>> ParseIdList(std::string_view text) {
  re2::StringPiece rest(text.data(), text.size());
  if (RE2::PartialMatch(rest, *kGroupedDigits)) return std::nullopt;
  std::vector<IdRange> ranges;
  while (RE2::Consume(&rest, *kIdSeparator) && !rest.empty()) {
    std::string sign, bound, first, dash, last;
    if (!RE2::Consume(&rest, *kIdItem, &sign, &bound, &first, &dash, &last)) return std::nullopt;
    const int64_t start = ParseInt(sign.empty() ? first : bound).value_or(0);
    if (!sign.empty()) {
      ranges.push_back(RangeOfBound(sign, start));
    } else if (dash.empty()) {
      ranges.push_back({start, start, /*single=*/true});
    } else {
      ranges.push_back({start, ParseInt(last).value_or(IdRange::kOpen)});
    }
  }
  return ranges.empty() ? std::nullopt : std::optional(ranges);
}

std::vector<std::string> RejoinIdWords(std::span<const std::string> words) {
  std::vector<std::string> joined;
  bool awaits_number = false;
  for (const std::string& word : words) {
    const bool is_dash = RE2::FullMatch(word, *kRangeSign);
    // "3 -7" arrives as "3" and "-7", and no ID is negative.
    const bool continues = is_dash || word.starts_with('-') || word == ",";
    if (!joined.empty() && (awaits_number || continues)) {
      StrAppend(&joined.back(), " ", word);
    } else {
      joined.push_back(word);
    }
    awaits_number = is_dash || RE2::FullMatch(word, *kOtherSign);
  }
  return joined;
}

}  // namespace purlin
