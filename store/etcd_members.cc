#include "store/etcd_members.h"

#include <grpcpp/impl/codegen/client_unary_call.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/impl/codegen/rpc_method.h>

#include <algorithm>
#include <array>
#include <thread>

#include "base/strings.h"
#include "store/etcd.pb.h"

namespace purlin {
namespace {

// A call must outlast an election, which takes a second or two at etcd's default settings, and yet
// fail within seconds when there is no majority. The three values are a judgement.
constexpr std::chrono::seconds kCallTime(3);
constexpr std::chrono::milliseconds kPauseBetweenTries(150);
constexpr int kTriesPerMember = 3;
// Each password costs etcd a round of bcrypt, so a wrong one is not sent more often than this.
constexpr std::chrono::seconds kPauseAfterRefusal(1);

// By etcd's messages, since its releases give these errors different codes.
bool AsksForToken(const grpc::Status& status) {
  constexpr std::array kSigns = {"invalid auth token", "user name is empty",
                                 "revision of auth store is old", "revision in header is old"};
  return std::ranges::any_of(
      kSigns, [&](const char* sign) { return Contains(status.error_message(), sign); });
}

}  // namespace

EtcdMembers::EtcdMembers(const EtcdOptions& options) : options_(options) {
  channels_.reserve(options.addresses.size());
  for (const std::string& address : options.addresses)
    channels_.push_back(MakeChannel(address, options.tls));
}

grpc::Status EtcdMembers::Send(size_t member, const char* method, const std::string& token,
                               const Message& request, Message& answer) const {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kCallTime);
  // A member that is cut off from the others then refuses at once.
  context.AddMetadata("hasleader", "true");
  if (!token.empty()) context.AddMetadata("token", token);
  return grpc::internal::BlockingUnaryCall<Message, Message>(
      channels_[member].get(),
      grpc::internal::RpcMethod(method, grpc::internal::RpcMethod::NORMAL_RPC), &context, request,
      &answer);
}

std::string EtcdMembers::CurrentToken() {
  const std::lock_guard lock(token_mutex_);
  return token_;
}

grpc::Status EtcdMembers::RenewToken(size_t member, const std::string& refused) {
  const std::lock_guard renewal(renewal_mutex_);
  if (CurrentToken() != refused) return grpc::Status::OK;
  if (!last_refusal_.ok() && std::chrono::steady_clock::now() < last_refused_ + kPauseAfterRefusal)
    return last_refusal_;
  const absl::StatusOr<std::string> password = options_.password();
  if (!password.ok()) return {grpc::UNAVAILABLE, MessageOf(password.status())};
  etcd::Login login;
  login.set_user(options_.user);
  login.set_password(*password);
  etcd::LoginAnswer answer;
  const grpc::Status status = Send(member, "/etcdserverpb.Auth/Authenticate", "", login, answer);
  if (status.error_code() == grpc::INVALID_ARGUMENT) {
    last_refused_ = std::chrono::steady_clock::now();
    return last_refusal_ = {grpc::UNAVAILABLE,
                            StrCat("it refuses user '", options_.user, "' or the password")};
  }
  // So that the servers can be given their user before etcd begins to ask for one.
  if (!status.ok() && !Contains(status.error_message(), "authentication is not enabled"))
    return status;
  const std::lock_guard lock(token_mutex_);
  token_ = answer.token();
  return grpc::Status::OK;
}

absl::Status EtcdMembers::Call(const char* method, const Message& request, Message& answer) {
  size_t turn = turn_;
  const size_t member = turn % channels_.size();
  const std::string token = CurrentToken();
  grpc::Status status = Send(member, method, token, request, answer);
  // Without a token, etcd may take the name in a client certificate for the user.
  const bool as_other = token.empty() && status.error_code() == grpc::PERMISSION_DENIED;
  if (!options_.user.empty() && (AsksForToken(status) || as_other)) {
    status = RenewToken(member, token);
    if (status.ok()) status = Send(member, method, CurrentToken(), request, answer);
  }
  if (status.ok()) return absl::OkStatus();
  // A simple token names a place in etcd's log, and etcd holds the call until its log has come that
  // far. After a restore from a snapshot it never does, so the next call must ask for a new token.
  if (status.error_code() == grpc::DEADLINE_EXCEEDED) {
    const std::lock_guard lock(token_mutex_);
    if (token_ == token) token_.clear();
  }

  std::string message =
      StrCat("etcd at ", options_.addresses[member], ": ", status.error_message());
  if (status.error_code() == grpc::RESOURCE_EXHAUSTED) return absl::ResourceExhaustedError(message);
  if (status.error_code() == grpc::PERMISSION_DENIED) {
    // Any other member would say the same.
    return absl::UnavailableError(StrCat(
        message, "; its user needs a role that may read and write the prefix ", options_.prefix));
  }
  if (AsksForToken(status)) {
    if (options_.user.empty()) message += "; give --etcd-user and a password";
  } else if (status.error_code() == grpc::INVALID_ARGUMENT) {
    return absl::InternalError(message);
  }
  turn_.compare_exchange_strong(turn, turn + 1);
  return absl::UnavailableError(message);
}

absl::Status EtcdMembers::CallPatiently(const char* method, const Message& request,
                                        Message& answer) {
  const auto deadline = std::chrono::steady_clock::now() + 3 * kCallTime;
  for (size_t tries = 1;; ++tries) {
    absl::Status status = Call(method, request, answer);
    if (!absl::IsUnavailable(status) || tries == kTriesPerMember * channels_.size() ||
        std::chrono::steady_clock::now() > deadline) {
      return status;
    }
    std::this_thread::sleep_for(kPauseBetweenTries);
  }
}

}  // namespace purlin
