// The two ends of the call by which one worker has another scan ranks (scan.proto).
#pragma once

#include "proto/messages.h"
#include "proto/scan.pb.h"

namespace purlin {

// For one thread. Each call blocks, and gives false once the stream has ended for any reason.
template <typename Sent, typename Received>
class MessageStream {
 public:
  virtual ~MessageStream() = default;
  virtual bool Write(const Sent& message) = 0;
  virtual bool Read(Received& message) = 0;
};

// The end that asks. It costs nothing until the first Write.
class ScanCall : public MessageStream<pb::ScanRequest, pb::ScanReply> {
 public:
  // Ends the stream at once. Any thread may call it.
  virtual void Cancel() = 0;
};

// The end that answers.
using ScanCaller = MessageStream<pb::ScanReply, pb::ScanRequest>;

}  // namespace purlin
