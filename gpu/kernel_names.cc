#include "gpu/kernel_names.h"

#include <cxxabi.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <memory>
#include <set>

#include "base/strings.h"
#include "base/utf8.h"

namespace purlin {
namespace {

constexpr std::string_view kEllipsis = "…";

bool IsWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

std::string Demangled(std::string_view name) {
  std::string text(name);
  // The demangler recurses, so very long names stay as they are.
  if (!name.starts_with("_Z") || name.size() > 2000) return text;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr), &std::free);
  return plain ? plain.get() : text;
}

std::string_view WithoutArguments(std::string_view name) {
  if (!name.ends_with(')')) return name;
  int depth = 0;
  for (size_t i = name.size() - 1; i > 0; --i) {
    depth += static_cast<int>(name[i] == ')') - static_cast<int>(name[i] == '(');
    if (depth == 0) return name[i - 1] == ' ' ? name : name.substr(0, i);
  }
  return name;
}

std::string WithoutNamespaces(std::string_view name) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string out;
  while (!name.empty()) {
    if (name.starts_with(kAnonymous)) {
      name.remove_prefix(kAnonymous.size());
    } else if (name.starts_with("::") && !out.empty() && IsWordCharacter(out.back())) {
      while (!out.empty() && IsWordCharacter(out.back())) out.pop_back();
      name.remove_prefix(2);
    } else {
      out += name.front();
      name.remove_prefix(1);
    }
  }
  return out;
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
  while (at > 0 && at < text.size() && (text[at] & 0xc0) == 0x80) --at;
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

}  // namespace

std::string_view WithoutDescriptorSuffix(std::string_view name) {
  for (const std::string_view suffix : {" [clone .kd]", " (.kd)", ".kd"}) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

std::string ShortKernelName(std::string_view name) {
  const std::string demangled = Demangled(WithoutDescriptorSuffix(name));
  std::string_view text = WithoutArguments(Trim(demangled));
  if (text.starts_with("void ")) text.remove_prefix(5);
  const std::string short_name = WithoutNamespaces(text);
  return short_name.empty() ? std::string(name) : short_name;
}

std::vector<std::string> FitKernelNames(std::span<const std::string> names, size_t width) {
  width = std::max<size_t>(width, 8);
  std::map<std::string_view, size_t> number_of;
  std::vector<std::string> whole;
  std::vector<std::string> spellings;
  std::map<std::string, int> uses;
  for (const std::string& name : names) {
    if (!number_of.try_emplace(name, whole.size()).second) continue;
    whole.push_back(Printable(name));
    const bool fits = DisplayWidth(whole.back()) <= width;
    spellings.push_back(fits ? whole.back() : Printable(ShortKernelName(name)));
    ++uses[spellings.back()];
  }

  std::vector<std::string> fitted;
  std::map<std::string, std::vector<size_t>> clashes;
  for (size_t i = 0; i < whole.size(); ++i) {
    if (uses[spellings[i]] > 1) spellings[i] = whole[i];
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

KernelWork WorkOfKernel(std::string_view name) {
  if (name.starts_with("MEMORY_COPY_") || name.starts_with("__amd_rocclr_copyBuffer")) {
    return KernelWork::kCopy;
  }
  for (const std::string_view mark : {"nccl", "rccl", "cross_device_reduce"}) {
    if (ContainsIgnoringCase(name, mark)) return KernelWork::kCommunication;
  }
  return KernelWork::kCompute;
}

}  // namespace purlin
