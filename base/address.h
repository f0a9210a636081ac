// Network addresses as people write them.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace purlin {

struct Address {
  // From HOST:PORT or [IPV6]:PORT.
  static absl::StatusOr<Address> Parse(std::string_view text);
  std::string ToString() const;
  bool is_loopback() const;

  std::string host;  // without brackets
  int port = 0;
};

}  // namespace purlin
