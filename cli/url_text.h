#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>

#include <string>
#include <string_view>

#include "base/strings.h"

namespace purlin {

// As the value of a parameter in a link.
inline std::string ForUrl(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool is_plain = absl::ascii_isalnum(c) || Contains("-_.:", {&c, 1});
    escaped += is_plain ? std::string(1, c) : absl::StrFormat("%%%02X", static_cast<uint8_t>(c));
  }
  return escaped;
}

}  // namespace purlin
