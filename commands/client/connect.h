// Reaching the server that the flags or the environment name.
#pragma once

#include <memory>
#include <string>

#include "proto/query.h"
#include "proto/server_api.h"
#include "proto/tls.h"

namespace purlin {

struct ServerAccess {
  std::string addresses;
  Credentials credentials;
  Tls tls;
};

bool HasServer(const Flags& client);
absl::StatusOr<ServerAccess> ServerAccessOf(const Flags& client);
absl::StatusOr<std::unique_ptr<ServerApi>> Connect(const Flags& client);

// One line of text.
absl::StatusOr<std::string> ReadTokenFile(const std::string& path);
// A certificate or a key.
absl::StatusOr<std::string> ReadPem(const std::string& path);

}  // namespace purlin
