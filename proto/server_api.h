// All that a server does for one caller: the calls of service.proto. The gRPC client implements it,
// and the gRPC and HTTP servers pass their requests on to it. Any thread may call it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "proto/capture.pb.h"
#include "proto/job_directory.h"
#include "proto/push_api.h"
#include "proto/wire.h"

namespace purlin {

class ServerApi : public PushApi, public JobDirectory {
 public:
  // These two give `sink` the parts of a report; commands/remote_worker.h makes a Report of them.
  // The first answers a report command on stored sources, or a listing such as `jobs`. The second
  // runs one analysis on a worker.
  virtual absl::StatusOr<DeferredParts> Answer(const pb::QueryRequest& request,
                                               const PartSink& sink) = 0;
  virtual absl::StatusOr<DeferredParts> Analyze(const pb::QueryRequest& request,
                                                const PartSink& sink) = 0;
  virtual absl::StatusOr<pb::SourceSummary> Summarize(const pb::QueryRequest& request) = 0;

  virtual absl::Status RemoveJob(const pb::RemoveJobRequest& request) = 0;
  virtual absl::StatusOr<std::vector<pb::BundleRecord>> ListBundles() = 0;
  virtual absl::Status PutBundle(const pb::PutBundleRequest& request) = 0;
  virtual absl::Status RemoveBundle(const pb::RemoveBundleRequest& request) = 0;

  virtual absl::StatusOr<pb::CheckInResponse> CheckIn(const pb::CheckInRequest& request) = 0;
  virtual absl::StatusOr<pb::CaptureRequest> RequestCapture(const pb::CaptureRequest& wanted) = 0;
  virtual absl::StatusOr<pb::CaptureRequest> ReadCaptureRequest(const pb::CaptureRequest& id) = 0;

  virtual absl::StatusOr<pb::CreateTokenResponse> CreateToken(const pb::TokenRecord& wanted) = 0;
  virtual absl::Status RevokeToken(const pb::RevokeTokenRequest& request) = 0;
  virtual absl::Status SetQuota(const pb::Quota& quota) = 0;
  using BackupSink = std::function<absl::Status(const pb::BackupPart&)>;
  virtual absl::Status Backup(const BackupSink& sink) = 0;
};

// The names of the gRPC metadata and HTTP headers that say who calls.
inline constexpr const char* kAuthorizationHeader = "authorization";
inline constexpr const char* kTeamHeader = "purlin-team";

struct Credentials {
  std::string authorization;  // "Bearer TOKEN"
  std::string team;           // empty for the token's own

  // In place of a token: the user whom a proxy has named, and their role in each of their teams.
  // Only gateway/http/proxy_sign_in.h sets these.
  std::string user;
  std::map<std::string, pb::TokenRecord::Role> roles;
};

// Unauthenticated unless the token is valid.
using Admit = std::function<absl::StatusOr<std::unique_ptr<ServerApi>>(const Credentials&)>;

// Told of each call that has ended. `call` is one of a fixed set of names.
using CallObserver =
    std::function<void(std::string_view call, const absl::Status&, double seconds)>;

}  // namespace purlin
