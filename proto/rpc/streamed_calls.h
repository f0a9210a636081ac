// The calls that may take long, served through gRPC's asynchronous interface so that they hold a
// thread only while they compute (base/request_runner.h). Each takes one message and streams many.
//
// gRPC's callback interface would be shorter. In version 1.51 its threads sleep for 100 ms after
// each idle second, which a query would have to wait out.
#pragma once

#include <grpcpp/completion_queue.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/byte_buffer.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/request_runner.h"
#include "proto/server_api.h"

namespace purlin {

Credentials CredentialsIn(const std::multimap<grpc::string_ref, grpc::string_ref>& metadata);
grpc::Status ToGrpcStatus(const absl::Status& status);

// One call, as its handler sees it.
class StreamedCall {
 public:
  virtual ~StreamedCall() = default;

  virtual const Credentials& credentials() const = 0;
  virtual absl::Status ReadRequest(google::protobuf::MessageLite& request) const = 0;
  virtual absl::Status Write(const google::protobuf::MessageLite& message) = 0;
  // For a stream of ReportPart, whose request asked for it.
  virtual void SendProgress() = 0;
  // If the handler succeeds, the call stays open until its client ends it. `held` lives as long.
  virtual void StayOpen(std::shared_ptr<void> held) = 0;
};

struct StreamedMethod {
  using Writer = grpc::ServerAsyncWriter<grpc::ByteBuffer>;

  std::string_view name;
  // The service's Request function for the method, with the last argument its tag.
  std::function<void(grpc::ServerContext*, grpc::ByteBuffer*, Writer*, grpc::ServerCompletionQueue*,
                     void*)>
      accept;
  // It is called again from its start after a wait (base/queue_ticket.h).
  std::function<absl::Status(StreamedCall&)> handle;
  bool sends_the_same = false;  // as in ServedRequest
};

// Destroy it after the server's Shutdown, and before the server.
class StreamedCalls {
 public:
  StreamedCalls(std::unique_ptr<grpc::ServerCompletionQueue> queue, Admission* admission,
                CallObserver observe);
  ~StreamedCalls();

  // Once the server has started.
  void Serve(StreamedMethod method);
  // As in RequestRunner.
  void Drain() { runner_->Drain(); }

 private:
  class Exchange;

  void Accept(const std::shared_ptr<const StreamedMethod>& method);
  absl::Status Start(const std::shared_ptr<Exchange>& exchange);

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  Admission* const admission_;
  const CallObserver observe_;
  std::mutex mutex_;  // guards `stopping_`, and whatever is done only if it is not set
  bool stopping_ = false;
  std::optional<RequestRunner> runner_{std::in_place};
  std::thread thread_;
};

}  // namespace purlin
