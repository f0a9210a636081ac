#include "gateway/http/connection.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

namespace purlin {
namespace {

std::shared_ptr<BIO> Reading(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

// Without this, OpenSSL would ask at the terminal.
int NoPassword(char* /*out*/, int /*size*/, int /*writing*/, void* /*data*/) { return 0; }

}  // namespace

absl::StatusOr<TlsContext> MakeTlsContext(const Tls& tls) {
  if (!tls.enabled) return nullptr;
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  const std::shared_ptr<BIO> chain = Reading(tls.certificate);
  const auto next = [&] {
    return std::shared_ptr<X509>(PEM_read_bio_X509(chain.get(), nullptr, NoPassword, nullptr),
                                 X509_free);
  };
  if (const auto own = next(); !own || SSL_CTX_use_certificate(context.get(), own.get()) != 1) {
    return InvalidArgument("the TLS certificate is not in PEM form");
  }
  while (const auto signer = next()) SSL_CTX_add1_chain_cert(context.get(), signer.get());
  const std::shared_ptr<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(Reading(tls.key).get(), nullptr, NoPassword, nullptr), EVP_PKEY_free);
  if (!key || SSL_CTX_use_PrivateKey(context.get(), key.get()) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return InvalidArgument(
        "the TLS key is not that of the certificate, in PEM form without a password");
  }
  ERR_clear_error();
  return context;
}

Connection::Connection(FileDescriptor socket, const TlsContext& tls) : socket_(std::move(socket)) {
  if (tls == nullptr) return;
  tls_.reset(SSL_new(tls.get()), SSL_free);
  SSL_set_fd(tls_.get(), socket_.number());
  SSL_set_accept_state(tls_.get());
}

bool Connection::AwaitReady(int result, short plain_event, Deadline deadline) {
  pollfd wanted = {.fd = socket_.number(), .events = plain_event};
  if (tls_ != nullptr) {
    const int need = SSL_get_error(tls_.get(), result);
    ERR_clear_error();
    if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE) return false;
    wanted.events = need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
  } else if (result == 0 || (errno != EAGAIN && errno != EINTR)) {
    return false;
  }
  const auto left = (deadline - std::chrono::steady_clock::now()) / std::chrono::milliseconds(1);
  return left > 0 && poll(&wanted, 1, static_cast<int>(left)) != 0;
}

size_t Connection::Read(std::span<char> out, Deadline deadline) {
  for (;;) {
    const int size = static_cast<int>(out.size());
    const int count = tls_ ? SSL_read(tls_.get(), out.data(), size)
                           : static_cast<int>(recv(socket_.number(), out.data(), size, 0));
    if (count > 0) return count;
    if (!AwaitReady(count, POLLIN, deadline)) return 0;
  }
}

bool Connection::Write(std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    const int size = static_cast<int>(std::min<size_t>(bytes.size(), 1 << 20));
    const int count =
        tls_ ? SSL_write(tls_.get(), bytes.data(), size)
             : static_cast<int>(send(socket_.number(), bytes.data(), size, MSG_NOSIGNAL));
    if (count > 0) {
      bytes.remove_prefix(count);
    } else if (!AwaitReady(count, POLLOUT, deadline)) {
      return false;
    }
  }
  return true;
}

}  // namespace purlin
