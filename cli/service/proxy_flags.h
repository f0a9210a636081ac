// The flags of `serve` that let a proxy say who the user is.
#pragma once

#include <optional>
#include <string>

#include "commands/flags.h"
#include "gateway/http/proxy_sign_in.h"

namespace purlin {

struct ProxyArguments {
  ProxyOptions proxy;
  std::optional<std::string> secret_file;
  std::string separator = ",";
};
void BindProxyFlags(FlagSet& flags, ProxyArguments& given);
absl::StatusOr<ProxyOptions> ProxyOptionsOf(const ProxyArguments& given);

// Refuses one that is short enough to be guessed.
absl::StatusOr<std::string> ReadSecretFile(const std::string& path);

}  // namespace purlin
