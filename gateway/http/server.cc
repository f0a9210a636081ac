// The only file that includes Asio and Beast, which are slow to compile.
#include "gateway/http/server.h"

#include <sys/resource.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/ssl/ssl_stream.hpp>
#include <future>
#include <optional>
#include <set>
#include <thread>

#include "base/exceptions.h"
#include "base/strings.h"

namespace purlin {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::ip::tcp;

// Each may hold a request's body, so this bounds the memory that callers without a token can take.
constexpr size_t kMaxConnections = 1024;
// Each has a thread. The rest of the connections stay free for probes and refusals.
constexpr size_t kMaxRequestsAtOnce = 512;
// Against clients that send too much or too slowly. By judgement, these are ample for a query with
// its files on a slow link.
constexpr uint32_t kMaxHeaderBytes = 64 << 10;
constexpr uint64_t kMaxBodyBytes = 4 << 20;
constexpr std::chrono::seconds kRequestTime(30);  // for all of it, the wait before it included
constexpr std::chrono::seconds kWriteTime(60);    // for each piece

class HttpConnection;

// What a server's connections share. Only the thread that runs the I/O changes it.
struct Listener {
  HttpHandler handler;
  std::set<HttpConnection*> connections;
  size_t requests = 0;  // whose handlers are running
  bool stopping = false;
};

// One client. It lives for as long as an operation or a handler of its own is under way. Sockets
// are served asynchronously by one thread; a request gets a thread only once it has arrived whole.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(tcp::socket socket, asio::ssl::context* tls, Listener& listener)
      : socket_(std::move(socket)), listener_(listener) {
    if (tls != nullptr) tls_.emplace(socket_, *tls);
    listener_.connections.insert(this);
  }
  HttpConnection(const HttpConnection&) = delete;
  ~HttpConnection() { listener_.connections.erase(this); }

  void Start() {
    if (!tls_) return Read();
    socket_.expires_after(kRequestTime);
    tls_->async_handshake(asio::ssl::stream_base::server,
                          [self = shared_from_this()](beast::error_code error) {
                            if (!error) self->Read();
                          });
  }

  void Close() {
    listener_.connections.erase(this);
    socket_.close();
  }

  bool has_handler() const { return handler_thread_.joinable(); }
  bool awaits_request() const { return !has_handler() && !serializer_; }
  std::chrono::steady_clock::time_point waiting_since() const { return waiting_since_; }

 private:
  // One type for every completion, so that Beast's operations are compiled once.
  using Completion = std::function<void(beast::error_code, size_t)>;

  void WithStream(const auto& operation) { tls_ ? operation(*tls_) : operation(socket_); }

  void Read() {
    if (listener_.stopping) return;
    waiting_since_ = std::chrono::steady_clock::now();
    serializer_.reset();
    request_ = {};
    response_ = {};
    parser_.emplace();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(kMaxBodyBytes);
    socket_.expires_after(kRequestTime);
    Completion done = [self = shared_from_this()](beast::error_code error, size_t /*bytes*/) {
      error ? self->Refuse(error) : self->StartHandler();
    };
    WithStream([&](auto& stream) { http::async_read(stream, unread_, *parser_, std::move(done)); });
  }

  void Refuse(beast::error_code error) {
    const bool malformed = error.category() == make_error_code(http::error::bad_method).category();
    if (!malformed || error == http::error::end_of_stream) return;
    const int status = error == http::error::header_limit ? 431
                       : error == http::error::body_limit ? 413
                                                          : 400;
    keep_alive_ = head_only_ = false;
    response_ = {.status = status, .body = error.message() + "\n"};
    SendWholeResponse();
  }

  void StartHandler() {
    http::request<http::string_body> parsed = parser_->release();
    version_ = parsed.version();
    keep_alive_ = version_ >= 11 && parsed.keep_alive();
    head_only_ = parsed.method() == http::verb::head;
    request_ = {.method = head_only_ ? "GET" : std::string(parsed.method_string()),
                .target = parsed.target(),
                .body = std::move(parsed.body()),
                .server_is_busy = listener_.requests >= kMaxRequestsAtOnce};
    for (const auto& field : parsed) {
      request_.headers[Lower(std::string(field.name_string()))] = field.value();
    }
    // A tracked executor keeps the I/O running until the handler has ended.
    auto executor = asio::prefer(socket_.get_executor(), asio::execution::outstanding_work.tracked);
    try {
      handler_thread_ = std::thread([self = shared_from_this(), executor]() mutable {
        const bool answered = CatchExceptions([&] { return self->Answer(); }).ok();
        asio::post(executor, [self = std::move(self), answered] { self->EndHandler(answered); });
      });
      ++listener_.requests;
    } catch (const std::system_error&) {
      // Short of memory or threads. A probe or a refusal is quick enough to be made right here.
      request_.server_is_busy = true;
      response_ = listener_.handler(request_);
      SendWholeResponse();
    }
  }

  // On the handler's thread, which also sends a streamed body, each piece before it makes the next.
  absl::Status Answer() {
    response_ = listener_.handler(request_);
    if (!response_.stream || head_only_) return absl::OkStatus();
    const auto stream = std::exchange(response_.stream, nullptr);
    const auto send = [this](std::string_view piece, bool more) {
      auto sent = std::make_shared<std::promise<bool>>();
      std::future<bool> outcome = sent->get_future();
      asio::post(socket_.get_executor(), [this, piece, more, sent = std::move(sent)] {
        if (!serializer_) PrepareHeader(/*streamed=*/true);
        Write(piece, more, [sent](beast::error_code error, size_t /*bytes*/) {
          sent->set_value(!error || error == http::error::need_buffer);
        });
      });
      return outcome.get() ? absl::OkStatus() : absl::CancelledError("the client has gone");
    };
    RETURN_IF_ERROR(stream([&](std::string_view piece) {
      return piece.empty() ? absl::OkStatus() : send(piece, /*more=*/true);
    }));
    return send({}, /*more=*/false);
  }

  void EndHandler(bool answered) {
    handler_thread_.join();
    --listener_.requests;
    if (!answered && serializer_) return Close();
    if (!answered) response_ = {.status = 500, .body = "the answer could not be made\n"};
    if (!serializer_) return SendWholeResponse();
    if (keep_alive_) Read();
  }

  void SendWholeResponse() {
    waiting_since_ = std::chrono::steady_clock::now();
    PrepareHeader(/*streamed=*/response_.stream != nullptr);
    Write(response_.body, /*more=*/false,
          [self = shared_from_this()](beast::error_code error, size_t /*bytes*/) {
            if (!error && self->keep_alive_) self->Read();
          });
  }

  void PrepareHeader(bool streamed) {
    message_ = {};
    message_.result(response_.status);
    message_.keep_alive(keep_alive_);
    message_.set(http::field::content_type, response_.content_type);
    for (const auto& [name, value] : response_.headers) message_.insert(name, value);
    if (streamed) {
      message_.chunked(version_ >= 11);
    } else {
      message_.content_length(response_.body.size());
    }
    serializer_.emplace(message_);
  }

  // Writes the header too, if it has not gone yet. `piece` must outlive the operation.
  void Write(std::string_view piece, bool more, Completion done) {
    message_.body() = {piece.empty() ? nullptr : const_cast<char*>(piece.data()), piece.size(),
                       more};
    socket_.expires_after(kWriteTime);
    WithStream([&](auto& stream) {
      if (head_only_) return http::async_write_header(stream, *serializer_, std::move(done));
      http::async_write(stream, *serializer_, std::move(done));
    });
  }

  beast::tcp_stream socket_;
  std::optional<beast::ssl_stream<beast::tcp_stream&>> tls_;
  Listener& listener_;
  std::chrono::steady_clock::time_point waiting_since_ = std::chrono::steady_clock::now();

  beast::flat_buffer unread_;
  std::optional<http::request_parser<http::string_body>> parser_;
  unsigned version_ = 11;
  bool keep_alive_ = false;
  bool head_only_ = false;

  std::thread handler_thread_;
  HttpRequest request_;
  HttpResponse response_;
  http::response<http::buffer_body> message_;
  std::optional<http::response_serializer<http::buffer_body>> serializer_;  // once sending began
};

absl::StatusOr<std::unique_ptr<asio::ssl::context>> MakeTlsContext(const Tls& tls) {
  using Context = asio::ssl::context;
  if (!tls.enabled) return nullptr;
  auto context = std::make_unique<Context>(Context::tls_server);
  context->set_options(Context::no_sslv3 | Context::no_tlsv1 | Context::no_tlsv1_1);
  // Without this, OpenSSL would ask at the terminal.
  context->set_password_callback([](size_t, Context::password_purpose) { return std::string(); });
  beast::error_code error;
  if (context->use_certificate_chain(asio::buffer(tls.certificate), error)) {
    return InvalidArgument("the TLS certificate is not in PEM form");
  }
  if (context->use_private_key(asio::buffer(tls.key), Context::pem, error) ||
      SSL_CTX_check_private_key(context->native_handle()) != 1) {
    return InvalidArgument(
        "the TLS key is not that of the certificate, in PEM form without a password");
  }
  return context;
}

// The store and gRPC need descriptors too, so HTTP takes half of them at most.
size_t ConnectionLimit() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return kMaxConnections;
  return std::min<rlim_t>(kMaxConnections, files.rlim_cur / 2);
}

class AsioServer : public HttpServer {
 public:
  AsioServer(std::unique_ptr<asio::ssl::context> tls, HttpHandler handler)
      : listener_{std::move(handler)}, tls_(std::move(tls)) {}

  ~AsioServer() override {
    if (!thread_.joinable()) return;
    asio::post(io_, [this] {
      listener_.stopping = true;
      acceptor_.close();
      for (HttpConnection* connection : std::set(listener_.connections)) {
        if (connection->awaits_request()) connection->Close();
      }
    });
    thread_.join();
  }

  int port() const override { return port_; }

  absl::Status Listen(const Address& address) {
    try {
      const auto endpoints = tcp::resolver(io_).resolve(address.host, StrCat(address.port),
                                                        tcp::resolver::numeric_service);
      acceptor_ = tcp::acceptor(io_, *endpoints.begin());
      port_ = acceptor_.local_endpoint().port();
    } catch (const boost::system::system_error& error) {
      return FailedPrecondition("cannot listen for HTTP on %s: %s", address.ToString(),
                                error.code().message());
    }
    Accept();
    thread_ = std::thread([this] {
      // An exception costs the connection that it came from, and the others go on.
      while (!io_.stopped()) {
        CatchExceptions([this] {
          io_.run();
          return absl::OkStatus();
        }).IgnoreError();
      }
    });
    return absl::OkStatus();
  }

 private:
  void Accept() {
    acceptor_.async_accept([this](beast::error_code error, tcp::socket socket) {
      if (listener_.stopping) return;
      if (error) {
        // Out of descriptors, most likely, until a connection ends.
        CloseLongestWaiting();
        pause_.expires_after(std::chrono::milliseconds(20));
        return pause_.async_wait([this](beast::error_code /*error*/) { Accept(); });
      }
      Accept();
      if (listener_.connections.size() >= connection_limit_ && !CloseLongestWaiting()) return;
      // A socket that has failed already throws here, which costs only itself.
      socket.set_option(tcp::no_delay(true));
      std::make_shared<HttpConnection>(std::move(socket), tls_.get(), listener_)->Start();
    });
  }

  // A client that sends or reads nothing makes way for a new one, which may be a probe.
  bool CloseLongestWaiting() {
    HttpConnection* longest = nullptr;
    for (HttpConnection* connection : listener_.connections) {
      if (connection->has_handler()) continue;
      if (longest == nullptr || connection->waiting_since() < longest->waiting_since()) {
        longest = connection;
      }
    }
    if (longest != nullptr) longest->Close();
    return longest != nullptr;
  }

  Listener listener_;
  const std::unique_ptr<asio::ssl::context> tls_;
  const size_t connection_limit_ = ConnectionLimit();
  asio::io_context io_;
  tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  int port_ = 0;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const Address& address,
                                                              const Tls& tls, HttpHandler handler) {
  ASSIGN_OR_RETURN(std::unique_ptr<asio::ssl::context> context, MakeTlsContext(tls));
  auto server = std::make_unique<AsioServer>(std::move(context), std::move(handler));
  RETURN_IF_ERROR(server->Listen(address));
  return server;
}

absl::Status CheckServerTls(const Tls& tls) { return MakeTlsContext(tls).status(); }

}  // namespace purlin
