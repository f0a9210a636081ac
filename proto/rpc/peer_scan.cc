#include "proto/rpc/peer_scan.h"

#include <chrono>
#include <utility>

#include "base/exceptions.h"
#include "base/query_control.h"
#include "proto/rpc/channel.h"
#include "proto/rpc/streamed_calls.h"
#include "proto/service.grpc.pb.h"

namespace purlin {
namespace {

using CallerStream = grpc::ServerReaderWriter<pb::ScanReply, pb::ScanRequest>;

class RemoteCaller : public ScanCaller {
 public:
  explicit RemoteCaller(CallerStream& stream) : stream_(stream) {}
  bool Write(const pb::ScanReply& reply) override { return stream_.Write(reply); }
  bool Read(pb::ScanRequest& request) override { return stream_.Read(&request); }

 private:
  CallerStream& stream_;
};

class PeerCalls : public pb::Peer::Service {
 public:
  explicit PeerCalls(ScanHandler handler) : handler_(std::move(handler)) {}

  grpc::Status Scan(grpc::ServerContext* context, CallerStream* stream) override {
    QueryControl query([context] { return context->IsCancelled(); });
    const QueryControl::Scope scope(&query);
    RemoteCaller caller(*stream);
    return ToGrpcStatus(CatchExceptions(
        [&] { return handler_(CredentialsIn(context->client_metadata()), caller); }));
  }

 private:
  const ScanHandler handler_;
};

class RemoteScan : public ScanCall {
 public:
  RemoteScan(const std::shared_ptr<grpc::Channel>& channel, const Credentials& credentials)
      : stub_(channel) {
    context_.AddMetadata(kAuthorizationHeader, credentials.authorization);
    context_.AddMetadata(kTeamHeader, credentials.team);
    using Clock = QueryControl::Clock;
    const QueryControl* query = QueryControl::Current();
    if (query != nullptr && query->deadline() != Clock::time_point::max()) {
      context_.set_deadline(
          std::chrono::system_clock::now() +
          std::chrono::ceil<std::chrono::milliseconds>(query->deadline() - Clock::now()));
    }
  }
  ~RemoteScan() override {
    if (stream_ == nullptr) return;
    context_.TryCancel();
    stream_->Finish();
  }

  bool Write(const pb::ScanRequest& request) override {
    if (stream_ == nullptr) stream_ = stub_.Scan(&context_);
    return stream_->Write(request);
  }
  bool Read(pb::ScanReply& reply) override { return stream_ != nullptr && stream_->Read(&reply); }
  void Cancel() override { context_.TryCancel(); }

 private:
  pb::Peer::Stub stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<pb::ScanRequest, pb::ScanReply>> stream_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakePeerService(ScanHandler handler) {
  return std::make_unique<PeerCalls>(std::move(handler));
}

std::unique_ptr<ScanCall> PeerLink::Call(const Credentials& credentials) {
  // A channel that has failed waits out its back-off, and its worker may be back by now.
  if (channel_ == nullptr || channel_->GetState(false) == GRPC_CHANNEL_TRANSIENT_FAILURE)
    channel_ = MakeChannel(address_, tls_);
  return std::make_unique<RemoteScan>(channel_, credentials);
}

}  // namespace purlin
