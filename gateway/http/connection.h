// One accepted socket, plain or with TLS, whose every operation has a deadline.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string_view>

#include "base/file_descriptor.h"
#include "proto/tls.h"

struct ssl_ctx_st;
struct ssl_st;

namespace purlin {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

// Null if TLS is off.
absl::StatusOr<TlsContext> MakeTlsContext(const Tls& tls);

class Connection {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  // `socket` must not block.
  Connection(FileDescriptor socket, const TlsContext& tls);

  // 0 if the peer has closed, failed or kept silent.
  size_t Read(std::span<char> out, Deadline deadline);
  bool Write(std::string_view bytes, Deadline deadline);

 private:
  // `result` is that of the call that could not go on.
  bool AwaitReady(int result, short plain_event, Deadline deadline);

  FileDescriptor socket_;
  std::shared_ptr<ssl_st> tls_;
};

}  // namespace purlin
