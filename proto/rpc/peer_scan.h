// The gRPC call by which one worker has another scan ranks, at both of its ends.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "proto/scan_stream.h"
#include "proto/server_api.h"
#include "proto/tls.h"

namespace grpc {
class Channel;
class Service;
}  // namespace grpc

namespace purlin {

// It runs under a QueryControl that stops when the caller leaves.
using ScanHandler = std::function<absl::Status(const Credentials&, ScanCaller&)>;
std::unique_ptr<grpc::Service> MakePeerService(ScanHandler handler);

// Another worker. For one thread at a time.
class PeerLink {
 public:
  PeerLink(std::string address, Tls tls) : address_(std::move(address)), tls_(std::move(tls)) {}

  // It does not block. The call has the deadline of this thread's query.
  std::unique_ptr<ScanCall> Call(const Credentials& credentials);

 private:
  std::string address_;
  Tls tls_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace purlin
