// The only file that includes Beast, which is slow to compile.
#include "gateway/http/server.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/status.hpp>
#include <boost/beast/http/string_body.hpp>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <set>
#include <thread>

#include "base/strings.h"
#include "gateway/http/connection.h"

namespace purlin {
namespace {

namespace http = boost::beast::http;
using Clock = std::chrono::steady_clock;

constexpr size_t kMostConnections = 512;
constexpr uint32_t kMostHeaderBytes = 64 << 10;
constexpr uint64_t kMostBodyBytes = 4 << 20;
constexpr std::chrono::seconds kRequestTime(30);  // for all of it, the wait before it included
constexpr std::chrono::seconds kWriteTime(60);    // for each piece

class Exchange {
 public:
  explicit Exchange(Connection connection) : connection_(std::move(connection)) {}

  // False if the connection is of no further use.
  bool ServeOne(const HttpHandler& handler) {
    http::request_parser<http::string_body> parser;
    parser.header_limit(kMostHeaderBytes);
    parser.body_limit(kMostBodyBytes);
    parser.eager(true);
    const Clock::time_point deadline = Clock::now() + kRequestTime;
    while (!parser.is_done()) {
      boost::beast::error_code error = http::error::need_more;
      if (!unread_.empty()) unread_.erase(0, parser.put(boost::asio::buffer(unread_), error));
      if (error && error != http::error::need_more) return Refuse(error);
      if (!error) continue;
      if (unread_.size() > kMostHeaderBytes + kMostBodyBytes)
        return Refuse(http::error::body_limit);
      std::array<char, 16 << 10> piece{};
      const size_t count = connection_.Read(piece, deadline);
      if (count == 0) return false;
      unread_.append(piece.data(), count);
    }
    http::request<http::string_body> parsed = parser.release();
    HttpRequest request = {.method = parsed.method_string(),
                           .target = parsed.target(),
                           .body = std::move(parsed.body())};
    for (const auto& field : parsed)
      request.headers[Lower(std::string(field.name_string()))] = field.value();
    chunks_ = parsed.version() >= 11;
    const bool keep = chunks_ && parsed.keep_alive();
    const bool head_only = request.method == "HEAD";
    if (head_only) request.method = "GET";
    return Send(handler(request), keep, head_only) && keep;
  }

 private:
  bool Refuse(boost::beast::error_code error) {
    const int status = error == http::error::header_limit ? 431
                       : error == http::error::body_limit ? 413
                                                          : 400;
    Send({.status = status, .body = error.message() + "\n"}, false, false);
    return false;
  }

  bool Write(std::string_view bytes) { return connection_.Write(bytes, Clock::now() + kWriteTime); }

  bool Send(const HttpResponse& response, bool keep, bool head_only) {
    std::string head = StrCat(
        "HTTP/1.1 ", response.status, " ",
        std::string(http::obsolete_reason(http::int_to_status(response.status))),
        "\r\nContent-Type: ", response.content_type, keep ? "\r\n" : "\r\nConnection: close\r\n");
    for (const auto& [name, value] : response.headers) StrAppend(&head, name, ": ", value, "\r\n");
    if (!response.stream) {
      StrAppend(&head, "Content-Length: ", response.body.size(), "\r\n\r\n");
      return Write(head_only ? head : head + response.body);
    }
    if (!Write(head + (chunks_ ? "Transfer-Encoding: chunked\r\n\r\n" : "\r\n"))) return false;
    if (head_only) return true;
    const absl::Status sent = response.stream([&](std::string_view bytes) {
      const bool written =
          bytes.empty() ||
          Write(chunks_ ? absl::StrFormat("%x\r\n%s\r\n", bytes.size(), bytes) : bytes);
      return written ? absl::OkStatus() : absl::CancelledError("the client has gone");
    });
    return sent.ok() && (!chunks_ || Write("0\r\n\r\n"));
  }

  Connection connection_;
  std::string unread_;
  bool chunks_ = true;
};

absl::StatusOr<FileDescriptor> Listen(const Address& address) {
  const std::string context = "cannot listen for HTTP on " + address.ToString();
  const addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(address.host.c_str(), StrCat(address.port).c_str(), &hints, &found);
      error != 0) {
    return InvalidArgument("%s: %s", context, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  FileDescriptor listener(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), context);
  const int on = 1;
  if (listener.number() < 0 ||
      setsockopt(listener.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      bind(listener.number(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(listener.number(), SOMAXCONN) != 0) {
    return SystemError(errno, context);
  }
  return listener;
}

class Running : public HttpServer {
 public:
  Running(FileDescriptor listener, TlsContext tls, HttpHandler handler)
      : listener_(std::move(listener)), tls_(std::move(tls)), handler_(std::move(handler)) {}

  ~Running() override {
    shutdown(listener_.number(), SHUT_RDWR);
    accepting_.join();
    std::unique_lock lock(mutex_);
    for (const int socket : sockets_) shutdown(socket, SHUT_RD);
    ended_.wait(lock, [this] { return threads_ == 0; });
  }

  int port() const override {
    sockaddr_in6 bound{};  // the port lies where it does in sockaddr_in
    socklen_t size = sizeof(bound);
    getsockname(listener_.number(), reinterpret_cast<sockaddr*>(&bound), &size);
    return ntohs(bound.sin6_port);
  }

 private:
  void Accept() {
    for (;;) {
      FileDescriptor socket(
          accept4(listener_.number(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK), "socket");
      if (socket.number() < 0) {
        if (errno == EINVAL) return;
        // Out of descriptors, most likely, until a connection ends.
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        continue;
      }
      const int on = 1;
      setsockopt(socket.number(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
      const std::lock_guard lock(mutex_);
      if (threads_ == kMostConnections) continue;
      ++threads_;
      sockets_.insert(socket.number());
      std::thread([this, socket = std::move(socket)]() mutable {
        Serve(std::move(socket));
      }).detach();
    }
  }

  void Serve(FileDescriptor socket) {
    const int number = socket.number();
    std::optional<Exchange> exchange(Connection(std::move(socket), tls_));
    while (exchange->ServeOne(handler_)) {
    }
    const std::lock_guard lock(mutex_);
    sockets_.erase(number);
    exchange.reset();
    --threads_;
    ended_.notify_all();
  }

  const FileDescriptor listener_;
  const TlsContext tls_;
  const HttpHandler handler_;
  std::mutex mutex_;  // guards the three below
  std::condition_variable ended_;
  std::set<int> sockets_;
  size_t threads_ = 0;
  std::thread accepting_{[this] { Accept(); }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const Address& address,
                                                              const Tls& tls, HttpHandler handler) {
  // OpenSSL writes in a way that would otherwise end the process when a client leaves.
  if (tls.enabled) std::signal(SIGPIPE, SIG_IGN);
  ASSIGN_OR_RETURN(TlsContext context, MakeTlsContext(tls));
  ASSIGN_OR_RETURN(FileDescriptor listener, Listen(address));
  return std::make_unique<Running>(std::move(listener), std::move(context), std::move(handler));
}

absl::Status CheckServerTls(const Tls& tls) { return MakeTlsContext(tls).status(); }

}  // namespace purlin
