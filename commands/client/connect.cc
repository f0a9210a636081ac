#include "commands/client/connect.h"

#include <cstdlib>

#include "base/environment.h"
#include "base/strings.h"
#include "base/text_file.h"
#include "commands/common_flags.h"
#include "proto/rpc/client.h"

namespace purlin {
namespace {

std::string GivenOrFromEnvironment(const std::optional<std::string>& given, const char* variable) {
  return given.value_or(EnvironmentValue(variable));
}

}  // namespace

bool HasServer(const Flags& client) {
  const ConnectionOptions given = kConnectionFlags.Read(client).value_or(ConnectionOptions());
  return !GivenOrFromEnvironment(given.server, "PURLIN_SERVER").empty();
}

absl::StatusOr<std::string> ReadTokenFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, 4096));
  const std::string_view token = Trim(text);
  if (token.empty() || !std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    return InvalidArgument("%s must hold a token: one word of plain ASCII", path);
  }
  return std::string(token);
}

absl::StatusOr<std::string> ReadPem(const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadTextFile(path, 4 << 20));
  if (!Contains(text, "-----BEGIN "))
    return InvalidArgument("%s is not a certificate or key in PEM form", path);
  return text;
}

absl::StatusOr<ServerAccess> ServerAccessOf(const Flags& client) {
  ASSIGN_OR_RETURN(const ConnectionOptions given, kConnectionFlags.Read(client));
  ServerAccess access = {.addresses = GivenOrFromEnvironment(given.server, "PURLIN_SERVER")};
  if (access.addresses.empty())
    return InvalidArgument("this needs a server: give --server HOST:PORT or set PURLIN_SERVER");
  std::string token(Trim(EnvironmentValue("PURLIN_TOKEN")));
  if (given.token_file) {
    ASSIGN_OR_RETURN(token, ReadTokenFile(*given.token_file));
  }
  if (token.empty()) {
    return InvalidArgument(
        "the server at %s needs a token: give --token-file FILE or set PURLIN_TOKEN",
        access.addresses);
  }
  access.credentials = {"Bearer " + token, GivenOrFromEnvironment(given.team, "PURLIN_TEAM")};
  const std::string authority = GivenOrFromEnvironment(given.tls_authority, "PURLIN_TLS_CA");
  access.tls.enabled = !authority.empty();
  if (access.tls.enabled && authority != "system") {
    ASSIGN_OR_RETURN(access.tls.authority, ReadPem(authority));
  }
  return access;
}

absl::StatusOr<std::unique_ptr<ServerApi>> Connect(const Flags& client) {
  ASSIGN_OR_RETURN(const ServerAccess access, ServerAccessOf(client));
  return ConnectToServer(access.addresses, access.credentials, access.tls);
}

}  // namespace purlin
