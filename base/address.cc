#include "base/address.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <optional>

#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {

absl::StatusOr<Address> Address::Parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const std::optional<int64_t> port =
      colon == std::string_view::npos ? std::nullopt : ParseInt(text.substr(colon + 1));
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const auto allowed = [&](char c) {
    return absl::ascii_isalnum(c) || Contains(bracketed ? ":.%" : "._-", {&c, 1});
  };
  if (host.empty() || !std::ranges::all_of(host, allowed) || !port || *port < 0 || *port > 65535) {
    return InvalidArgument("an address is written HOST:PORT, not '%s'", text);
  }
  return Address{std::string(host), static_cast<int>(*port)};
}

std::string Address::ToString() const {
  return Contains(host, ":") ? StrCat("[", host, "]:", port) : StrCat(host, ":", port);
}

bool Address::is_loopback() const {
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

}  // namespace purlin
