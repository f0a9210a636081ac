// The only file that includes Asio and Beast, which are slow to compile.
#include "gateway/http/server.h"

#include <poll.h>
#include <sys/resource.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/ssl/ssl_stream.hpp>
#include <optional>
#include <set>
#include <thread>

#include "base/exceptions.h"
#include "base/request_runner.h"
#include "base/strings.h"
#include "gateway/http/failure.h"

namespace purlin {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::ip::tcp;

// Each may hold a request's body, so this bounds the memory that callers without a token can take.
constexpr size_t kMaxConnections = 1024;
// Running, waiting or being sent. The rest of the connections stay free for probes and refusals.
constexpr size_t kMaxRequestsAtOnce = 768;
// Against clients that send too much or too slowly. By judgement, these are ample for a query with
// its files on a slow link.
constexpr uint32_t kMaxHeaderBytes = 64 << 10;
constexpr uint64_t kMaxBodyBytes = 4 << 20;
constexpr std::chrono::seconds kRequestTime(30);  // for all of it, the wait before it included
constexpr std::chrono::seconds kWriteTime(60);    // for each piece
// How often a connection is looked at while its request runs. A client that closes only its sending
// half looks like one that has left, and gets its answer if that takes less.
constexpr std::chrono::milliseconds kHangUpPause(200);

class HttpConnection;

// What a server's connections share. Only the thread that runs the I/O changes it.
struct Listener {
  HttpHandler handler;
  Admission* admission;
  std::set<HttpConnection*> connections;
  size_t requests = 0;  // that are not answered yet
  bool stopping = false;
  std::optional<RequestRunner> runner{std::in_place};
};

// One request. It may outlive its connection.
class HttpExchange : public ServedRequest {
 public:
  HttpExchange(const Listener& listener, HttpRequest request, bool head_only,
               std::function<void()> changed)
      : ServedRequest(listener.admission),
        handler_(listener.handler),
        request_(std::move(request)),
        head_only_(head_only),
        changed_(std::move(changed)) {}

  // Once there is a piece, or it has ended well. The pieces are its stream's.
  HttpResponse TakeResponse() { return std::move(response_); }
  bool is_streamed() const { return is_streamed_; }

 private:
  absl::Status Attempt() override {
    response_ = handler_(request_);
    if (ticket().must_wait()) return QueueTicket::MustWait();
    const auto stream = std::exchange(response_.stream, nullptr);
    const auto ended = std::exchange(response_.ended, nullptr);
    is_streamed_ = stream != nullptr;
    absl::Status status = CatchExceptions([&] {
      if (!stream || head_only_) return absl::OkStatus();
      return stream([&](std::string_view piece) {
        return piece.empty() ? absl::OkStatus() : Send(std::string(piece));
      });
    });
    if (ended && !ticket().must_wait()) ended(status);
    return status;
  }

  void Changed() override { changed_(); }

  const HttpHandler& handler_;
  const HttpRequest request_;
  const bool head_only_;
  const std::function<void()> changed_;
  HttpResponse response_;
  bool is_streamed_ = false;
};

// One client. It lives for as long as an operation or a request of its own is under way. Sockets
// are served asynchronously by one thread; a request gets a thread only once it has arrived whole.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(tcp::socket socket, asio::ssl::context* tls, Listener& listener)
      : socket_(std::move(socket)), listener_(listener) {
    if (tls != nullptr) tls_.emplace(socket_, *tls);
    listener_.connections.insert(this);
  }
  HttpConnection(const HttpConnection&) = delete;
  ~HttpConnection() {
    listener_.connections.erase(this);
    DropExchange();
  }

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
    DropExchange();
  }

  bool has_handler() const { return exchange_ != nullptr; }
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
    HttpRequest request = {
        .method = head_only_ ? "GET" : std::string(parsed.method_string()),
        .target = parsed.target(),
        .body = std::move(parsed.body()),
        .server_is_busy = listener_.requests >= kMaxRequestsAtOnce || listener_.runner->busy()};
    for (const auto& field : parsed) {
      request.headers[Lower(std::string(field.name_string()))] = field.value();
    }
    const auto changed = [executor = socket_.get_executor(), weak = weak_from_this()] {
      asio::post(executor, [weak] {
        if (const std::shared_ptr<HttpConnection> self = weak.lock()) self->SendNext();
      });
    };
    auto exchange = std::make_shared<HttpExchange>(listener_, request, head_only_, changed);
    if (!listener_.runner->Start(exchange).ok()) {
      // Short of memory or threads. A probe or a refusal is quick enough to be made right here.
      request.server_is_busy = true;
      response_ = listener_.handler(request);
      if (response_.ended) response_.ended(absl::OkStatus());
      return SendWholeResponse();
    }
    exchange_ = std::move(exchange);
    ++listener_.requests;
    WatchClient();
  }

  // Reading would not tell of a client that has left, if it has sent a further request before.
  void WatchClient() {
    watch_.expires_after(kHangUpPause);
    watch_.async_wait([self = shared_from_this()](beast::error_code error) {
      if (error || self->exchange_ == nullptr) return;
      pollfd client = {.fd = self->socket_.socket().native_handle(), .events = POLLRDHUP};
      if (!self->is_writing_ && poll(&client, 1, 0) > 0) return self->Close();
      self->WatchClient();
      self->SendNext();
    });
  }

  void DropExchange() {
    if (exchange_ == nullptr) return;
    if (!exchange_->outcome())
      exchange_->query().Cancel(absl::CancelledError("the client has gone"));
    exchange_ = nullptr;
    --listener_.requests;
    watch_.cancel();
  }

  // Whatever the request has ready.
  void SendNext() {
    if (exchange_ == nullptr || is_writing_) return;
    const std::optional<absl::Status> outcome = exchange_->outcome();
    if (outcome && !outcome->ok()) {
      if (serializer_) return Close();
      DropExchange();
      response_ = FailureResponse(*outcome);
      return SendWholeResponse();
    }
    std::optional<absl::StatusOr<std::string>> piece = exchange_->TakePiece();
    if (!piece && !outcome) return;
    if (piece && !piece->ok()) return Close();
    if (!serializer_) {
      response_ = exchange_->TakeResponse();
      if (const bool streamed = exchange_->is_streamed(); !streamed || head_only_) {
        DropExchange();
        return SendWholeResponse(streamed);
      }
      PrepareHeader(/*streamed=*/true);
    }
    const bool more = piece.has_value();
    response_.body = more ? **std::move(piece) : "";
    is_writing_ = true;
    Write(response_.body, more,
          [self = shared_from_this(), more](beast::error_code error, size_t /*bytes*/) {
            self->is_writing_ = false;
            if (error && error != http::error::need_buffer) return self->Close();
            if (more) return self->SendNext();
            self->DropExchange();
            if (self->keep_alive_) self->Read();
          });
  }

  void SendWholeResponse(bool head_of_stream = false) {
    waiting_since_ = std::chrono::steady_clock::now();
    PrepareHeader(head_of_stream);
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
    message_.set("X-Content-Type-Options", "nosniff");
    message_.set("Cache-Control", "no-store");
    message_.set("Referrer-Policy", "no-referrer");
    for (const auto& [name, value] : response_.headers) message_.insert(name, value);
    if (streamed) {
      message_.chunked(version_ >= 11);
    } else if (message_.result() != http::status::no_content) {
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

  std::shared_ptr<HttpExchange> exchange_;  // until its answer is whole
  asio::steady_timer watch_{socket_.get_executor()};
  bool is_writing_ = false;  // a piece of the exchange's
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
  AsioServer(std::unique_ptr<asio::ssl::context> tls, HttpHandler handler, Admission* admission)
      : listener_{std::move(handler), admission}, tls_(std::move(tls)) {}

  ~AsioServer() override {
    if (!thread_.joinable()) return;
    listener_.runner->Drain();
    asio::post(io_, [this] {
      listener_.stopping = true;
      acceptor_.close();
      for (HttpConnection* connection : std::set(listener_.connections)) {
        if (connection->awaits_request()) connection->Close();
      }
    });
    thread_.join();
    listener_.runner.reset();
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
                                                              const Tls& tls, HttpHandler handler,
                                                              Admission* admission) {
  ASSIGN_OR_RETURN(std::unique_ptr<asio::ssl::context> context, MakeTlsContext(tls));
  auto server = std::make_unique<AsioServer>(std::move(context), std::move(handler), admission);
  RETURN_IF_ERROR(server->Listen(address));
  return server;
}

absl::Status CheckServerTls(const Tls& tls) { return MakeTlsContext(tls).status(); }

}  // namespace purlin
