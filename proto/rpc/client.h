// A server reached over gRPC.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "proto/server_api.h"
#include "proto/tls.h"

namespace purlin {

// `addresses` is HOST:PORT[,...]. Calls go to the first that answers, and after a failure to the
// next. If none does within a few seconds, they give Unavailable and name the addresses.
absl::StatusOr<std::unique_ptr<ServerApi>> ConnectToServer(std::string_view addresses,
                                                           Credentials credentials,
                                                           const Tls& tls = {});

}  // namespace purlin
