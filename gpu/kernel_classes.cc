#include "gpu/kernel_classes.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/strings.h"
#include "gpu/data_files.h"
#include "gpu/kernel_names.h"
#include "gpu/kernel_transfers.h"

namespace purlin {
namespace {

struct ClassRules {
  struct Rule {
    std::string_view kernel_class;
    std::vector<std::string_view> parts;
  };
  std::vector<Rule> rules;
  std::vector<std::string_view> ignored_words;
};

ClassRules ReadClassRules() {
  ClassRules read;
  for (const std::string_view line :
       Split(ContentsOf(GpuDataFiles(), "kernel_classes.txt"), '\n')) {
    if (line.starts_with('#')) continue;
    const std::vector<std::string_view> words = SplitWords(line);
    for (size_t i = 1; i < words.size(); ++i) {
      if (words[0] == "ignore") {
        read.ignored_words.push_back(words[i]);
      } else {
        read.rules.push_back({words[0], Split(words[i], '+')});
      }
    }
  }
  return read;
}

// A name that is searched in lower case, but whose capitals still tell where its words begin.
class WordedName {
 public:
  WordedName(std::string_view name, const std::vector<std::string_view>& ignored_words)
      : name_(name), lower_(Lower(name)) {
    for (const std::string_view word : ignored_words) {
      for (size_t at = lower_.find(word); at != std::string::npos; at = lower_.find(word, at + 1)) {
        const size_t end = at + word.size();
        // GemmA is a GEMM's operand, and not the word gemma.
        const bool ends_with_capital = IsHump(end - 1);
        if (!IsInsideWord(at) && !IsInsideWord(end) && !ends_with_capital) {
          lower_.replace(at, word.size(), word.size(), ' ');
        }
      }
    }
  }

  bool Has(std::string_view part) const {
    for (size_t at = lower_.find(part); at != std::string::npos; at = lower_.find(part, at + 1)) {
      bool straddles = false;
      for (size_t i = at + 1; i < at + part.size(); ++i) straddles |= IsHump(i);
      if (!straddles || !IsInsideWord(at)) return true;
    }
    return false;
  }

 private:
  bool IsHump(size_t at) const {
    return at > 0 && absl::ascii_islower(name_[at - 1]) && absl::ascii_isupper(name_[at]);
  }
  bool IsInsideWord(size_t at) const {
    return at > 0 && at < name_.size() && absl::ascii_isalpha(name_[at - 1]) &&
           absl::ascii_islower(name_[at]);
  }

  std::string_view name_;
  std::string lower_;
};

// Empty if no rule matches.
std::string_view ClassByRules(std::string_view text) {
  static const ClassRules read = ReadClassRules();
  const WordedName name(text, read.ignored_words);
  for (const auto& [kernel_class, parts] : read.rules) {
    if (std::ranges::all_of(parts, [&](std::string_view part) { return name.Has(part); })) {
      return kernel_class;
    }
  }
  return {};
}

std::string_view WithoutParameterList(std::string_view name) {
  if (!name.ends_with(')')) return name;
  int depth = 0;
  for (size_t at = name.size(); at-- > 0;) {
    if (name[at] == ')') ++depth;
    if (name[at] == '(' && --depth == 0) return name.substr(0, at);
  }
  return name;
}

}  // namespace

std::string_view ClassOfKernel(std::string_view name) {
  const std::string_view transfer = TransferOfKernel(name);
  if (transfer == kCopyClass) return kCopyClass;
  if (transfer == kFillClass) return kFillClass;
  if (!transfer.empty()) return kCommunicationClass;
  const std::string function = QualifiedFunctionName(name);
  std::string_view found = ClassByRules(std::string_view(function).substr(function.rfind(':') + 1));
  if (found.empty()) found = ClassByRules(WithoutParameterList(WithoutDescriptorSuffix(name)));
  return found.empty() ? kOtherClass : found;
}

}  // namespace purlin
