// The client's end of a call that streams a report.
//
// It uses gRPC's asynchronous interface, with a queue of its own and no thread. So a gateway can
// leave the call open while the worker has it queued, and give up its own thread meanwhile.
#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/support/async_stream.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>

#include "base/query_control.h"
#include "proto/wire.h"

namespace purlin {

// Shows a server's progress as that of the caller's own work.
void RelayProgress(const pb::ReportPart::Progress& told, Progress& progress);

// For one thread at a time. Destroying it cancels the call.
class PartReader {
 public:
  using Prepare = std::function<std::unique_ptr<grpc::ClientAsyncReader<pb::ReportPart>>(
      grpc::CompletionQueue*)>;

  // `context` must outlive it. `progress` may be null.
  PartReader(grpc::ClientContext& context, const Prepare& prepare,
             std::shared_ptr<Progress> progress);
  ~PartReader();

  // Whether the next part or the end of the call has come, within `patience`.
  bool Poll(std::chrono::milliseconds patience);
  // Whether the server's last word was that the query waits.
  bool is_queued() const { return is_queued_; }

  // After a successful Poll. Empty at the end of the call, which then has a status.
  std::optional<pb::ReportPart> TakePart();
  const grpc::Status& status() const { return status_; }

 private:
  enum class Step { kStarting, kIdle, kReading, kHasPart, kFinishing, kFinished };

  grpc::ClientContext& context_;
  const std::shared_ptr<Progress> progress_;
  grpc::CompletionQueue queue_;
  std::unique_ptr<grpc::ClientAsyncReader<pb::ReportPart>> reader_;
  Step step_ = Step::kStarting;
  pb::ReportPart part_;
  grpc::Status status_;
  bool is_queued_ = false;
};

}  // namespace purlin
