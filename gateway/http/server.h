// An HTTP/1.1 server. A connection costs no thread while it waits for its client. Each request is
// handled on a thread of its own, so that a handler may block and stream. The request is the
// current query there (base/query_control.h), which is cancelled if the client hangs up. A handler
// is called again after a wait (base/queue_ticket.h).
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "proto/tls.h"

namespace purlin {

class Admission;

struct HttpRequest {
  std::string method;
  std::string target;                          // the path and query, still encoded
  std::map<std::string, std::string> headers;  // names in lower case
  std::string body;
  // As many requests as the server allows are under way. Answer this one only if that is quick,
  // and without a stream.
  bool server_is_busy = false;
  std::chrono::steady_clock::time_point arrived = std::chrono::steady_clock::now();

  std::string Header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

struct HttpResponse {
  using Sink = std::function<absl::Status(std::string_view)>;

  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  // In place of `body`. If it fails once a part has gone out, the connection is cut, so that a
  // part never passes for all.
  std::function<absl::Status(const Sink&)> stream;
  std::vector<std::pair<std::string, std::string>> headers;
  // Told how the stream ended, or OK without one. It is not called for an attempt that is repeated.
  std::function<void(const absl::Status&)> ended;
};

using HttpHandler = std::function<HttpResponse(const HttpRequest&)>;

// Destroying it lets the requests that are under way finish.
class HttpServer {
 public:
  // Port 0 takes a free one. Requests share `admission`, if there is one.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const Address& address, const Tls& tls,
                                                           HttpHandler handler,
                                                           Admission* admission = nullptr);
  virtual ~HttpServer() = default;
  virtual int port() const = 0;
};

// Whether the certificate and key can be read and belong together.
absl::Status CheckServerTls(const Tls& tls);

}  // namespace purlin
