#include "gpu/kernel_transfers.h"

#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "base/strings.h"
#include "gpu/data_files.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

constexpr std::string_view kAnonymousScope = "anonymous";

// All patterns are searched for in one pass over a name.
class TransferRules {
 public:
  TransferRules() {
    for (const std::string_view line :
         Split(ContentsOf(GpuDataFiles(), "kernel_transfers.txt"), '\n')) {
      if (line.starts_with('#')) continue;
      const std::vector<std::string_view> words = SplitWords(line);
      for (size_t i = 1; i < words.size(); ++i) {
        if (patterns_.Add(std::string(words[i]), nullptr) >= 0) kinds_.push_back(KindOf(words[0]));
      }
    }
    patterns_.Compile();
  }

  std::string_view Find(const std::string& function) const {
    std::vector<int> matches;
    if (!patterns_.Match(function, &matches)) return {};
    return kinds_[std::ranges::min(matches)];
  }

 private:
  static std::string KindOf(std::string_view word) {
    if (word == "compute") return "";
    const size_t slash = word.find('/');
    if (slash == std::string_view::npos) return std::string(word);
    return StrCat(word.substr(0, slash), " (", word.substr(slash + 1), ")");
  }

  RE2::Set patterns_{RE2::Latin1, RE2::UNANCHORED};
  std::vector<std::string> kinds_;  // for each pattern
};

// Names stay mangled where demanglers fail, on bf16 arguments or on a name that was cut short. The
// identifiers come before all that, each after its length.
std::string QualifiedNameOfMangled(std::string_view rest) {
  const bool nested = rest.starts_with('N');
  if (nested) rest.remove_prefix(1);
  std::string name;
  while (nested || name.empty()) {
    if (rest.starts_with('L')) rest.remove_prefix(1);  // internal linkage
    size_t length = 0;
    const char* const digits_end =
        std::from_chars(rest.data(), rest.data() + rest.size(), length).ptr;
    if (length == 0) break;
    rest.remove_prefix(digits_end - rest.data());
    const std::string_view identifier = rest.substr(0, length);
    rest.remove_prefix(identifier.size());
    StrAppend(&name, name.empty() ? "" : "::",
              identifier.starts_with("_GLOBAL__N") ? kAnonymousScope : identifier);
  }
  return name;
}

}  // namespace

std::string QualifiedFunctionName(std::string_view kernel) {
  std::string_view rest = WithoutDescriptorSuffix(kernel);
  if (rest.starts_with("_Z")) return QualifiedNameOfMangled(rest.substr(2));
  if (rest.starts_with("void ")) rest.remove_prefix(5);
  std::string name;
  while (true) {
    const auto end = std::ranges::find_if(rest, [](char c) { return c == '<' || c == '('; });
    name.append(rest.begin(), end);
    rest.remove_prefix(end - rest.begin());
    if (!rest.starts_with("(anonymous namespace)") && !rest.starts_with("<unnamed>")) break;
    name += kAnonymousScope;
    rest.remove_prefix(rest.find_first_of(")>") + 1);
  }
  while (name.ends_with(' ')) name.pop_back();
  return name;
}

std::string_view TransferOfKernel(std::string_view name) {
  static const TransferRules rules;
  return rules.Find(QualifiedFunctionName(name));
}

}  // namespace purlin
