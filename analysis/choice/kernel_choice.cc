#include "analysis/choice/kernel_choice.h"

#include <absl/strings/str_split.h>
#include <fnmatch.h>
#include <re2/re2.h>

#include <algorithm>
#include <memory>
#include <set>

#include "analysis/choice/id_list.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

// What is left of a name that base/fit_names.h has cut, and perhaps numbered.
std::vector<std::string> PiecesOfShownName(std::string shown) {
  static constexpr LazyRE2 kCopyMark = {R"( #\d+$)"};
  RE2::Replace(&shown, *kCopyMark, "");
  std::vector<std::string> pieces = absl::StrSplit(shown, "…", absl::SkipWhitespace());
  for (std::string& piece : pieces) piece = std::string(Trim(piece));
  return pieces;
}

absl::Status PickPosition(int64_t position, std::vector<bool>& picked) {
  if (position < 0 || position >= std::ssize(picked)) {
    return InvalidArgument(
        "--kernel %d is not in the table of kernels, which has %s, numbered from 0", position,
        Counted(std::ssize(picked), "kernel"));
  }
  picked[position] = true;
  return absl::OkStatus();
}

absl::Status PickByPattern(const std::string& pattern, std::span<const std::string> kernels,
                           std::vector<bool>& picked) {
  if (const std::optional<int64_t> position = ParseInt(pattern))
    return PickPosition(*position, picked);
  const auto readings = ReadingsOfKernelPattern(pattern);
  const auto reading = std::ranges::find_if(
      readings, [&](const auto& fits) { return std::ranges::any_of(kernels, fits); });
  const std::optional<std::vector<IdRange>> positions = ParseIdList(pattern);
  if (!pattern.empty() && reading != readings.end()) {
    for (size_t i = 0; i < kernels.size(); ++i) picked[i] = picked[i] || (*reading)(kernels[i]);
    return absl::OkStatus();
  }
  if (!positions ||
      std::ranges::any_of(*positions, [](auto& each) { return each.first > each.last; }))
    return NotFound("--kernel '%s' matches no kernel; --list-stats shows them all", pattern);
  for (const IdRange& range : *positions) {
    const int64_t end = std::max(range.first, std::ssize(kernels) - 1);
    for (int64_t i = range.first; i <= (range.last == IdRange::kOpen ? end : range.last); ++i)
      RETURN_IF_ERROR(PickPosition(i, picked));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::function<bool(const std::string&)>> ReadingsOfKernelPattern(
    const std::string& pattern) {
  const std::string name(WithoutDescriptorSuffix(pattern));
  auto expression = std::make_shared<RE2>(pattern, RE2::Quiet);
  // As a regular expression, "Gemm… [Tensile]" would be a class of letters.
  const bool is_cut = Contains(pattern, "…");
  return {
      [name](const std::string& kernel) { return kernel == name; },
      [name](const std::string& kernel) { return Contains(kernel, name); },
      [name](const std::string& kernel) { return Contains(ShortKernelName(kernel), name); },
      [name](const std::string& kernel) { return fnmatch(name.c_str(), kernel.c_str(), 0) == 0; },
      [expression, is_cut](const std::string& kernel) {
        return !is_cut && expression->ok() && RE2::PartialMatch(kernel, *expression);
      },
      [pieces = PiecesOfShownName(name)](const std::string& kernel) {
        const std::string spellings = StrCat(ShortKernelName(kernel), "\n", kernel);
        return !pieces.empty() && std::ranges::all_of(pieces, [&](const std::string& piece) {
          return ContainsIgnoringCase(spellings, piece);
        });
      },
  };
}

absl::StatusOr<std::vector<bool>> PickKernels(std::span<const std::string> patterns,
                                              std::span<const std::string> names,
                                              std::span<const std::string> kernels,
                                              std::vector<std::string>& warnings) {
  std::vector<bool> picked(kernels.size(), patterns.empty() && names.empty());
  for (const std::string& pattern : patterns)
    RETURN_IF_ERROR(PickByPattern(pattern, kernels, picked));

  std::set<std::string_view> wanted;
  for (const std::string& name : names) wanted.insert(WithoutDescriptorSuffix(name));
  std::set<std::string_view> absent = wanted;
  for (size_t i = 0; i < kernels.size(); ++i) {
    picked[i] = picked[i] || wanted.contains(kernels[i]);
    absent.erase(kernels[i]);
  }
  if (absent.empty()) return picked;
  std::vector<std::string> shown(absent.size());
  std::ranges::transform(absent, shown.begin(), ShortKernelName);
  const std::string message =
      StrCat("there is no launch of ", ListSome(shown, 3), " among those that are analysed");
  if (std::ranges::find(picked, true) == picked.end()) return NotFound("%s", message);
  warnings.push_back(message);
  return picked;
}

}  // namespace purlin
