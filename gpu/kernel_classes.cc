#include "gpu/kernel_classes.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/strings.h"
#include "gpu/data_files.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

struct Rule {
  std::string_view kernel_class;
  std::vector<std::string_view> parts;
};

std::vector<Rule> ReadRules() {
  std::vector<Rule> rules;
  for (const std::string_view line :
       Split(ContentsOf(GpuDataFiles(), "kernel_classes.txt"), '\n')) {
    if (line.starts_with('#')) continue;
    const std::vector<std::string_view> words = SplitWords(line);
    for (size_t i = 1; i < words.size(); ++i) rules.push_back({words[0], Split(words[i], '+')});
  }
  return rules;
}

}  // namespace

std::string_view ClassOfKernel(std::string_view name) {
  static const std::vector<Rule> rules = ReadRules();
  const KernelWork work = WorkOfKernel(name);
  if (work != KernelWork::kCompute)
    return work == KernelWork::kCopy ? kCopyClass : kCommunicationClass;
  if (name.starts_with("__amd_rocclr_fill")) return kFillClass;
  const std::string lower = Lower(name);
  for (const Rule& rule : rules) {
    if (std::ranges::all_of(rule.parts,
                            [&](std::string_view part) { return Contains(lower, part); })) {
      return rule.kernel_class;
    }
  }
  return kOtherClass;
}

}  // namespace purlin
