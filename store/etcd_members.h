// Calls to the members of an etcd cluster, as a user with a password if one is given.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "proto/rpc/channel.h"
#include "store/etcd_catalogue.h"

namespace google::protobuf {
class MessageLite;
}  // namespace google::protobuf

namespace purlin {

// Calls go to one member until it fails, and then to the next. Any thread may call it.
//
// etcd gives a token for the password. It forgets the token after a while or at a restart, and may
// refuse it once any user or role has changed. It says so before it acts on a call, so the call is
// then made again with a new token. Whatever else is wrong with the user gives Unavailable: it is
// no fault of purlin's own callers, who should keep their data and come back.
class EtcdMembers {
 public:
  using Message = google::protobuf::MessageLite;

  explicit EtcdMembers(const EtcdOptions& options);

  absl::Status Call(const char* method, const Message& request, Message& answer);
  // For calls that do no harm if they happen twice.
  absl::Status CallPatiently(const char* method, const Message& request, Message& answer);

 private:
  grpc::Status Send(size_t member, const char* method, const std::string& token,
                    const Message& request, Message& answer) const;
  std::string CurrentToken();
  // In place of `refused`, unless another thread has done so.
  grpc::Status RenewToken(size_t member, const std::string& refused);

  const EtcdOptions options_;
  std::vector<std::shared_ptr<grpc::Channel>> channels_;
  std::atomic<size_t> turn_ = 0;

  std::mutex token_mutex_;  // guards `token_`
  std::string token_;
  std::mutex renewal_mutex_;  // guards the asking for a token, and the two below
  grpc::Status last_refusal_;
  std::chrono::steady_clock::time_point last_refused_;
};

}  // namespace purlin
