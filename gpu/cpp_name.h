// Takes demangled C++ names apart, as far as short kernel names need. Any text is accepted, and all
// pieces point into it.
//
//   const std::vector<NamePart> parts = NameParts("ns::run<float, 2>(int)::{lambda()#1}");
//   parts[1].identifier;           // "run"
//   TemplateArguments(parts[1]);   // "float", "2"
#pragma once

#include <string_view>
#include <vector>

namespace purlin {

// What stands between two "::".
struct NamePart {
  std::string_view text;
  std::string_view identifier;  // empty for a lambda and for "(anonymous namespace)"
  std::string_view arguments;   // between the angle brackets that follow the identifier
};

// Splits at each `separator` that is outside all brackets, and trims the pieces. Never empty.
std::vector<std::string_view> SplitOutsideBrackets(std::string_view text,
                                                   std::string_view separator);

// Never empty.
std::vector<NamePart> NameParts(std::string_view name);
std::vector<std::string_view> TemplateArguments(const NamePart& part);

// The lambda's place in its function, from 1, in the spellings of GCC and LLVM. 0 if it is none.
int LambdaNumber(const NamePart& part);

}  // namespace purlin
