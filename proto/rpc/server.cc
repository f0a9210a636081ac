#include "proto/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <map>
#include <mutex>
#include <utility>

#include "base/exceptions.h"
#include "base/queue_ticket.h"
#include "base/random_id.h"
#include "base/turns.h"
#include "proto/rpc/reflection_guard.h"
#include "proto/rpc/streamed_calls.h"
#include "proto/service.grpc.pb.h"
#include "proto/wire.h"

namespace purlin {
namespace {

using Context = grpc::ServerContext;

// Enough to list 400,000 files in one push.
constexpr int kMaxRequestBytes = 64 << 20;
// Each open call but a query holds a thread, so this bounds the memory of a flood of calls. By
// judgement it leaves room for the others beside the largest --max-uploads.
constexpr int kMaxThreads = 512;

std::shared_ptr<grpc::ServerCredentials> ServerCredentials(const Tls& tls) {
  if (!tls.enabled) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({tls.key, tls.certificate});
  return grpc::SslServerCredentials(options);
}

template <typename Message>
absl::Status Send(grpc::ServerWriter<Message>* writer, const Message& message) {
  return writer->Write(message) ? absl::OkStatus() : absl::CancelledError("the client has gone");
}

// What the two services share.
class Calls {
 public:
  Calls(Admit admit, CallObserver observe)
      : admit_(std::move(admit)), observe_(std::move(observe)) {}

  bool Admits(const Credentials& credentials) const { return admit_(credentials).ok(); }

  grpc::Status Run(std::string_view name, Context* context,
                   const std::function<absl::Status(ServerApi&)>& run) const {
    const auto start = std::chrono::steady_clock::now();
    const absl::Status status = CatchExceptions([&] {
      const auto api = admit_(CredentialsIn(context->client_metadata()));
      return api.ok() ? run(**api) : api.status();
    });
    observe_(name, status,
             std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    return ToGrpcStatus(status);
  }

  template <typename Request, typename Response>
  grpc::Status Unary(std::string_view name, Context* context, auto method, const Request* request,
                     Response* response) const {
    return Run(name, context, [&](ServerApi& api) -> absl::Status {
      if constexpr (std::is_same_v<Response, pb::Done>) {
        return (api.*method)(*request);
      } else {
        ASSIGN_OR_RETURN(*response, (api.*method)(*request));
        return absl::OkStatus();
      }
    });
  }

  absl::Status Ask(decltype(&ServerApi::Answer) method, StreamedCall& call) {
    ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> api, admit_(call.credentials()));
    pb::QueryRequest request;
    RETURN_IF_ERROR(call.ReadRequest(request));
    if (request.progress()) call.SendProgress();
    // The last part waits until it can carry the handle.
    pb::ReportPart end;
    const auto send = [&](const pb::ReportPart& part) {
      if (!part.has_end()) return call.Write(part);
      end = part;
      return absl::OkStatus();
    };
    const auto held = std::make_shared<Held>();
    ASSIGN_OR_RETURN(held->parts, ((*api).*method)(request, send));
    end.mutable_end()->set_handle(held->parts ? RandomId() : "");
    if (held->parts) {
      held->account = QueryControl::Current()->account();
      call.StayOpen(held);
      const std::lock_guard lock(mutex_);
      std::erase_if(held_, [](const auto& each) { return each.second.expired(); });
      held_[end.end().handle()] = held;
    }
    return call.Write(end);
  }

  absl::Status SendHeld(StreamedCall& call) {
    RETURN_IF_ERROR(admit_(call.credentials()).status());
    pb::DeferredRequest request;
    RETURN_IF_ERROR(call.ReadRequest(request));
    if (request.progress()) call.SendProgress();
    std::unique_lock lock(mutex_);
    const auto found = held_.find(request.handle());
    const std::shared_ptr<Held> held = found == held_.end() ? nullptr : found->second.lock();
    lock.unlock();
    if (held == nullptr) return NotFound("the call that made the report has ended");
    if (held->account != nullptr) QueryControl::Current()->SetTeam(held->account->team);
    const std::lock_guard turn(held->mutex);
    return held->parts(request, [&](const pb::ReportPart& part) { return call.Write(part); });
  }

  absl::Status Summarize(StreamedCall& call) const {
    ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> api, admit_(call.credentials()));
    pb::QueryRequest request;
    RETURN_IF_ERROR(call.ReadRequest(request));
    QueueTicket::Current()->HoldAsSmallScan();
    ASSIGN_OR_RETURN(pb::SourceSummary rest, api->Summarize(request));
    for (pb::SourceSummary::Job& job : *rest.mutable_jobs()) {
      pb::SourceSummary part;
      part.add_jobs()->Swap(&job);
      RETURN_IF_ERROR(call.Write(part));
    }
    rest.clear_jobs();
    return call.Write(rest);
  }

 private:
  struct Held {
    std::shared_ptr<const CoreAccount> account;  // of the query that made it
    std::mutex mutex;                            // guards calls of `parts`
    DeferredParts parts;
  };

  const Admit admit_;
  const CallObserver observe_;
  std::mutex mutex_;  // guards `held_`
  std::map<std::string, std::weak_ptr<Held>> held_;
};

class WorkerCalls : public pb::Worker::WithRawMethod_Analyze<
                        pb::Worker::WithRawMethod_Summarize<pb::Worker::Service>> {
 public:
  explicit WorkerCalls(Calls& calls) : calls_(calls) {}

  grpc::Status OpenJob(Context* context, const pb::OpenJobRequest* request,
                       pb::OpenJobResponse* response) override {
    return calls_.Unary("OpenJob", context, &ServerApi::OpenJob, request, response);
  }
  grpc::Status PutShard(Context* context, grpc::ServerReader<pb::ShardPart>* reader,
                        pb::Done* /*done*/) override {
    return calls_.Run("PutShard", context, [&](ServerApi& api) {
      pb::ShardPart first;
      if (!reader->Read(&first) || !first.has_header()) {
        return InvalidArgument("a shard starts with its header");
      }
      pb::ShardPart part;
      return api.PutShard(first.header(), [&]() -> absl::StatusOr<std::string_view> {
        while (reader->Read(&part)) {
          if (!part.data().empty()) return part.data();
        }
        if (context->IsCancelled()) return absl::CancelledError("the upload was cut off");
        return std::string_view();
      });
    });
  }
  grpc::Status SealJob(Context* context, const pb::JobEpoch* target, pb::Done* done) override {
    return calls_.Unary("SealJob", context, &ServerApi::SealJob, target, done);
  }
  grpc::Status WaitJob(Context* context, const pb::JobEpoch* target,
                       pb::WaitJobResponse* response) override {
    return calls_.Unary("WaitJob", context, &ServerApi::WaitJob, target, response);
  }
  grpc::Status FinishRanks(Context* context, const pb::FinishRanksRequest* request,
                           pb::Done* done) override {
    return calls_.Unary("FinishRanks", context, &ServerApi::FinishRanks, request, done);
  }
  grpc::Status CheckIn(Context* context, const pb::CheckInRequest* request,
                       pb::CheckInResponse* response) override {
    return calls_.Unary("CheckIn", context, &ServerApi::CheckIn, request, response);
  }

 private:
  Calls& calls_;
};

class GatewayCalls : public pb::Gateway::WithRawMethod_Query<
                         pb::Gateway::WithRawMethod_ReadDeferred<pb::Gateway::Service>> {
 public:
  explicit GatewayCalls(Calls& calls) : calls_(calls) {}

  grpc::Status ListJobs(Context* context, const pb::JobFilter* filter,
                        grpc::ServerWriter<pb::JobRecord>* writer) override {
    return calls_.Run("ListJobs", context, [&](ServerApi& api) -> absl::Status {
      ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> jobs, api.ListJobs(*filter));
      for (const pb::JobRecord& job : jobs) RETURN_IF_ERROR(Send(writer, job));
      return absl::OkStatus();
    });
  }
  grpc::Status ReadSummary(Context* context, const pb::JobRecord* job,
                           pb::Summary* summary) override {
    return calls_.Unary("ReadSummary", context, &ServerApi::ReadSummary, job, summary);
  }
  grpc::Status AcceptJob(Context* context, const pb::AcceptJobRequest* request,
                         pb::Done* done) override {
    return calls_.Unary("AcceptJob", context, &ServerApi::AcceptJob, request, done);
  }
  grpc::Status RemoveJob(Context* context, const pb::RemoveJobRequest* request,
                         pb::Done* done) override {
    return calls_.Unary("RemoveJob", context, &ServerApi::RemoveJob, request, done);
  }
  grpc::Status ListBundles(Context* context, const pb::Done* /*request*/,
                           grpc::ServerWriter<pb::BundleRecord>* writer) override {
    return calls_.Run("ListBundles", context, [&](ServerApi& api) -> absl::Status {
      ASSIGN_OR_RETURN(const std::vector<pb::BundleRecord> bundles, api.ListBundles());
      for (const pb::BundleRecord& bundle : bundles) RETURN_IF_ERROR(Send(writer, bundle));
      return absl::OkStatus();
    });
  }
  grpc::Status PutBundle(Context* context, const pb::PutBundleRequest* request,
                         pb::Done* done) override {
    return calls_.Unary("PutBundle", context, &ServerApi::PutBundle, request, done);
  }
  grpc::Status RemoveBundle(Context* context, const pb::RemoveBundleRequest* request,
                            pb::Done* done) override {
    return calls_.Unary("RemoveBundle", context, &ServerApi::RemoveBundle, request, done);
  }

  grpc::Status RequestCapture(Context* context, const pb::CaptureRequest* wanted,
                              pb::CaptureRequest* made) override {
    return calls_.Unary("RequestCapture", context, &ServerApi::RequestCapture, wanted, made);
  }
  grpc::Status ReadCaptureRequest(Context* context, const pb::CaptureRequest* id,
                                  pb::CaptureRequest* found) override {
    return calls_.Unary("ReadCaptureRequest", context, &ServerApi::ReadCaptureRequest, id, found);
  }

  grpc::Status CreateToken(Context* context, const pb::TokenRecord* wanted,
                           pb::CreateTokenResponse* response) override {
    return calls_.Unary("CreateToken", context, &ServerApi::CreateToken, wanted, response);
  }

  grpc::Status RevokeToken(Context* context, const pb::RevokeTokenRequest* request,
                           pb::Done* done) override {
    return calls_.Unary("RevokeToken", context, &ServerApi::RevokeToken, request, done);
  }

  grpc::Status SetQuota(Context* context, const pb::Quota* quota, pb::Done* done) override {
    return calls_.Unary("SetQuota", context, &ServerApi::SetQuota, quota, done);
  }

  grpc::Status Backup(Context* context, const pb::Done* /*request*/,
                      grpc::ServerWriter<pb::BackupPart>* writer) override {
    return calls_.Run("Backup", context, [&](ServerApi& api) {
      return api.Backup([&](const pb::BackupPart& part) { return Send(writer, part); });
    });
  }

 private:
  Calls& calls_;
};

class Running : public RpcServer {
 public:
  Running(Admit admit, CallObserver observe)
      : calls_(std::move(admit), observe), observe_(std::move(observe)) {}
  ~Running() override {
    if (server_ == nullptr) return;
    streamed_->Drain();
    server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(5));
  }
  int port() const override { return port_; }

  bool Listen(const std::string& address, const Tls& tls, Admission* admission, ScanHandler scan) {
    static std::once_flag once;
    std::call_once(once, [] {
      grpc::EnableDefaultHealthCheckService(true);
      grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    });
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address, ServerCredentials(tls), &port_);
    // Otherwise a second server binds the same port in silence, and takes some of the calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1'000);
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxThreads));
    std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> guards;
    guards.push_back(std::make_unique<ReflectionGuard>(
        [this](const auto& metadata) { return calls_.Admits(CredentialsIn(metadata)); }));
    builder.experimental().SetInterceptorCreators(std::move(guards));
    // Not "frequently polled", so that the synchronous calls' threads go on doing the I/O.
    streamed_.emplace(builder.AddCompletionQueue(false), admission, observe_);
    if (scan) builder.RegisterService((peer_ = MakePeerService(std::move(scan))).get());
    server_ = builder.RegisterService(&worker_).RegisterService(&gateway_).BuildAndStart();
    if (server_ != nullptr) ServeQueries();
    return server_ != nullptr;
  }

 private:
  void ServeQueries() {
    const auto of = [](auto& service, auto request) {
      return [&service, request](auto* context, auto* bytes, auto* writer, auto* queue, void* tag) {
        (service.*request)(context, bytes, writer, queue, queue, tag);
      };
    };
    streamed_->Serve({"Query", of(gateway_, &GatewayCalls::RequestQuery),
                      std::bind_front(&Calls::Ask, &calls_, &ServerApi::Answer)});
    streamed_->Serve({"Analyze", of(worker_, &WorkerCalls::RequestAnalyze),
                      std::bind_front(&Calls::Ask, &calls_, &ServerApi::Analyze)});
    streamed_->Serve({"Summarize", of(worker_, &WorkerCalls::RequestSummarize),
                      std::bind_front(&Calls::Summarize, &calls_)});
    streamed_->Serve({"ReadDeferred", of(gateway_, &GatewayCalls::RequestReadDeferred),
                      std::bind_front(&Calls::SendHeld, &calls_), /*sends_the_same=*/true});
  }

  Calls calls_;
  const CallObserver observe_;
  WorkerCalls worker_{calls_};
  GatewayCalls gateway_{calls_};
  std::unique_ptr<grpc::Service> peer_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
  std::optional<StreamedCalls> streamed_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const std::string& address,
                                                            const Tls& tls, Admit admit,
                                                            CallObserver observe,
                                                            Admission* admission,
                                                            ScanHandler scan) {
  auto server = std::make_unique<Running>(std::move(admit), std::move(observe));
  if (server->Listen(address, tls, admission, std::move(scan))) return server;
  return FailedPrecondition(
      "cannot listen for gRPC on %s: the port is in use, or the address is not this machine's",
      address);
}

}  // namespace purlin
