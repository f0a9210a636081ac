// A gRPC channel as every client of ours makes it. For .cc files only: the header is heavy.
#pragma once

#include <grpcpp/grpcpp.h>

#include <memory>
#include <string>

#include "proto/tls.h"

namespace purlin {

inline std::shared_ptr<grpc::Channel> MakeChannel(const std::string& address, const Tls& tls) {
  // Analyses take as long as they take, so a dead server is told by pings and not by a deadline.
  constexpr int kPingMilliseconds = 10'000;
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMilliseconds);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 2 * kPingMilliseconds);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 200);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  return grpc::CreateCustomChannel(
      "dns:///" + address,
      tls.enabled ? grpc::SslCredentials({tls.authority, tls.key, tls.certificate})
                  : grpc::InsecureChannelCredentials(),
      arguments);
}

}  // namespace purlin
