// The services of service.proto, with gRPC's health and reflection services, in front of a
// ServerApi.
#pragma once

#include <memory>
#include <string>

#include "proto/rpc/peer_scan.h"
#include "proto/server_api.h"
#include "proto/tls.h"

namespace purlin {

class Admission;

// Destroying it lets calls finish for a few seconds, and then cancels them.
class RpcServer {
 public:
  // Port 0 takes a free one. Queries share `admission`, if there is one. With `scan`, it
  // serves the cluster's other workers too.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(const std::string& address,
                                                          const Tls& tls, Admit admit,
                                                          CallObserver observe,
                                                          Admission* admission = nullptr,
                                                          ScanHandler scan = nullptr);
  virtual ~RpcServer() = default;
  virtual int port() const = 0;
};

}  // namespace purlin
