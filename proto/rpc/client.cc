#include "proto/rpc/client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>
#include <vector>

#include "base/address.h"
#include "base/queue_ticket.h"
#include "base/strings.h"
#include "proto/rpc/channel.h"
#include "proto/rpc/part_reader.h"
#include "proto/service.grpc.pb.h"
#include "proto/wire.h"

namespace purlin {
namespace {

// For each address. A closed port fails at once; this is for a host that says nothing. It is
// long enough for two lost connection requests, which TCP repeats after 1 and 3 seconds.
constexpr std::chrono::seconds kConnectTime(4);
// How late a call that waits for a report notices that its own query was stopped.
constexpr std::chrono::milliseconds kPollTime(50);

struct Link {
  std::string address;
  std::unique_ptr<pb::Worker::Stub> worker;
  std::unique_ptr<pb::Gateway::Stub> gateway;
};

// Null if nothing answers. Each try has a new channel, since an old one waits out its back-off.
std::shared_ptr<Link> Dial(const std::string& address, const Tls& tls) {
  const std::shared_ptr<grpc::Channel> channel = MakeChannel(address, tls);
  const auto deadline = std::chrono::system_clock::now() + kConnectTime;
  for (auto state = channel->GetState(true); state != GRPC_CHANNEL_READY;
       state = channel->GetState(true)) {
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE || !channel->WaitForStateChange(state, deadline)) {
      return nullptr;
    }
  }
  return std::make_shared<Link>(
      Link{address, pb::Worker::NewStub(channel), pb::Gateway::NewStub(channel)});
}

class Links {
 public:
  Links(std::vector<std::string> addresses, Tls tls)
      : addresses_(std::move(addresses)), tls_(std::move(tls)) {}

  absl::StatusOr<std::shared_ptr<Link>> Current() {
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; current_ == nullptr && i < addresses_.size(); ++i) {
      current_ = Dial(addresses_[next_++ % addresses_.size()], tls_);
    }
    if (current_ != nullptr) return current_;
    return absl::UnavailableError(
        StrCat("cannot reach a server at ", Join(addresses_, " or "),
               "; is `purlin serve` running, with that --grpc address",
               tls_.enabled ? " and a certificate for it that --tls-ca vouches for?"
                            : "? If it uses TLS, give --tls-ca"));
  }

  void Drop(const std::shared_ptr<Link>& link) {
    const std::lock_guard lock(mutex_);
    if (current_ == link) current_ = nullptr;
  }

 private:
  const std::vector<std::string> addresses_;
  const Tls tls_;
  std::mutex mutex_;  // guards all below
  std::shared_ptr<Link> current_;
  size_t next_ = 0;
};

struct Call {
  Call(std::shared_ptr<Links> all, std::shared_ptr<Link> one, const Credentials& credentials)
      : links(std::move(all)), link(std::move(one)) {
    context.AddMetadata(kAuthorizationHeader, credentials.authorization);
    if (!credentials.team.empty()) context.AddMetadata(kTeamHeader, credentials.team);
  }

  void TakeDeadlineOf(const QueryControl* query) {
    if (query == nullptr || query->deadline() == QueryControl::Clock::time_point::max()) return;
    // Rounded up, so that the query has stopped by the time that its call fails.
    context.set_deadline(std::chrono::system_clock::now() +
                         std::chrono::ceil<std::chrono::milliseconds>(query->deadline() -
                                                                      QueryControl::Clock::now()));
  }

  absl::Status Ended(const grpc::Status& status) const {
    // The server is not to blame for a call that its caller has stopped.
    if (!status.ok()) RETURN_IF_ERROR(CheckCancelled());
    const auto code = static_cast<absl::StatusCode>(status.error_code());
    if (code == absl::StatusCode::kUnavailable || code == absl::StatusCode::kCancelled) {
      links->Drop(link);
      return absl::UnavailableError(
          StrCat("the server at ", link->address, " cannot answer: ", status.error_message()));
    }
    // The server is full or has no room, and another may do better.
    if (code == absl::StatusCode::kResourceExhausted) links->Drop(link);
    if (code == absl::StatusCode::kUnimplemented) {
      return absl::UnimplementedError(
          StrCat("what listens at ", link->address, " is not a purlin server, or an older one"));
    }
    return {code, status.error_message()};
  }

  template <typename Message, typename Visit>
  absl::Status ReadAll(grpc::ClientReader<Message>& reader, const Visit& visit) {
    const QueryControl::Listener stop(QueryControl::Current(), [this] { context.TryCancel(); });
    for (Message message; reader.Read(&message);) {
      if (absl::Status status = visit(message); !status.ok()) {
        context.TryCancel();
        reader.Finish();
        return status;
      }
    }
    return Ended(reader.Finish());
  }

  template <typename Message>
  absl::StatusOr<std::vector<Message>> Collect(grpc::ClientReader<Message>& reader) {
    std::vector<Message> messages;
    for (Message message; reader.Read(&message);) messages.push_back(message);
    RETURN_IF_ERROR(Ended(reader.Finish()));
    return messages;
  }

  std::shared_ptr<Links> links;
  std::shared_ptr<Link> link;
  grpc::ClientContext context;
};

// The server keeps a report for as long as the call that made it is open.
struct HeldReport {
  // The next part, or nothing at the end of the call. If the first is queued behind other queries,
  // a server's request waits for it without its thread.
  absl::StatusOr<std::optional<pb::ReportPart>> Next() {
    QueueTicket* ticket = has_begun ? nullptr : QueueTicket::Current();
    while (!reader->Poll(kPollTime)) {
      if (QueryControl* query = QueryControl::Current()) RETURN_IF_ERROR(query->status());
      if (ticket == nullptr || !reader->is_queued()) continue;
      RETURN_IF_ERROR(
          ticket->Follow([this] { return reader->Poll({}); }, QueryControl::Current()->progress()));
    }
    has_begun = true;
    std::optional<pb::ReportPart> part = reader->TakePart();
    if (!part) RETURN_IF_ERROR(call->Ended(reader->status()));
    return part;
  }

  absl::Status ReadDeferred(const Credentials& credentials, pb::DeferredRequest wanted,
                            const PartSink& sink) const {
    QueryControl* query = QueryControl::Current();
    Call rest(call->links, call->link, credentials);
    rest.TakeDeadlineOf(query);
    wanted.set_handle(handle);
    wanted.set_progress(query != nullptr);
    return rest.ReadAll(*rest.link->gateway->ReadDeferred(&rest.context, wanted),
                        [&](const pb::ReportPart& part) {
                          if (!part.has_progress()) return sink(part);
                          if (query != nullptr) RelayProgress(part.progress(), *query->progress());
                          return absl::OkStatus();
                        });
  }

  std::unique_ptr<Call> call;
  std::optional<PartReader> reader;
  bool has_begun = false;
  std::string handle;
};

class RemoteServer : public ServerApi {
 public:
  RemoteServer(std::vector<std::string> addresses, Credentials credentials, const Tls& tls)
      : links_(std::make_shared<Links>(std::move(addresses), tls)),
        credentials_(std::move(credentials)) {}

  absl::StatusOr<DeferredParts> Answer(const pb::QueryRequest& request,
                                       const PartSink& sink) override {
    return Ask(true, request, sink);
  }
  absl::StatusOr<DeferredParts> Analyze(const pb::QueryRequest& request,
                                        const PartSink& sink) override {
    return Ask(false, request, sink);
  }

  absl::StatusOr<pb::SourceSummary> Summarize(const pb::QueryRequest& request) override {
    ASSIGN_OR_RETURN(const auto call, Begin());
    call->TakeDeadlineOf(QueryControl::Current());
    pb::SourceSummary summary;
    RETURN_IF_ERROR(call->ReadAll(*call->link->worker->Summarize(&call->context, request),
                                  [&](const pb::SourceSummary& part) {
                                    summary.MergeFrom(part);
                                    return absl::OkStatus();
                                  }));
    return summary;
  }

  absl::StatusOr<pb::OpenJobResponse> OpenJob(const pb::OpenJobRequest& request) override {
    return Unary(&Link::worker, &pb::Worker::Stub::OpenJob, request);
  }
  absl::Status PutShard(const pb::ShardHeader& header, const NextBytes& next) override {
    ASSIGN_OR_RETURN(const auto call, Begin());
    pb::Done done;
    const auto writer = call->link->worker->PutShard(&call->context, &done);
    pb::ShardPart part;
    *part.mutable_header() = header;
    // A write fails if the server has answered early; Finish tells what it said.
    while (writer->Write(part)) {
      const absl::StatusOr<std::string_view> bytes = next();
      if (!bytes.ok()) {
        call->context.TryCancel();
        writer->Finish();
        return bytes.status();
      }
      if (bytes->empty()) break;
      part.mutable_data()->assign(*bytes);
    }
    writer->WritesDone();
    return call->Ended(writer->Finish());
  }
  absl::Status SealJob(const pb::JobEpoch& target) override {
    return Unary(&Link::worker, &pb::Worker::Stub::SealJob, target).status();
  }
  absl::StatusOr<pb::WaitJobResponse> WaitJob(const pb::JobEpoch& target) override {
    return Unary(&Link::worker, &pb::Worker::Stub::WaitJob, target);
  }

  absl::StatusOr<std::vector<pb::JobRecord>> ListJobs(const pb::JobFilter& filter) override {
    ASSIGN_OR_RETURN(const auto call, Begin());
    return call->Collect(*call->link->gateway->ListJobs(&call->context, filter));
  }
  absl::StatusOr<pb::Summary> ReadSummary(const pb::JobRecord& job) override {
    return Unary(&Link::gateway, &pb::Gateway::Stub::ReadSummary, job);
  }
  absl::Status AcceptJob(const pb::AcceptJobRequest& request) override {
    return Unary(&Link::gateway, &pb::Gateway::Stub::AcceptJob, request).status();
  }
  absl::Status RemoveJob(const pb::RemoveJobRequest& request) override {
    return Unary(&Link::gateway, &pb::Gateway::Stub::RemoveJob, request).status();
  }
  absl::StatusOr<std::vector<pb::BundleRecord>> ListBundles() override {
    ASSIGN_OR_RETURN(const auto call, Begin());
    return call->Collect(*call->link->gateway->ListBundles(&call->context, {}));
  }
  absl::Status PutBundle(const pb::PutBundleRequest& request) override {
    return Unary(&Link::gateway, &pb::Gateway::Stub::PutBundle, request).status();
  }
  absl::Status RemoveBundle(const pb::RemoveBundleRequest& request) override {
    return Unary(&Link::gateway, &pb::Gateway::Stub::RemoveBundle, request).status();
  }

  absl::Status FinishRanks(const pb::FinishRanksRequest& request) override {
    return Unary(&Link::worker, &pb::Worker::Stub::FinishRanks, request).status();
  }

  absl::StatusOr<pb::CheckInResponse> CheckIn(const pb::CheckInRequest& request) override {
    return Unary(&Link::worker, &pb::Worker::Stub::CheckIn, request);
  }
  absl::StatusOr<pb::CaptureRequest> RequestCapture(const pb::CaptureRequest& wanted) override {
    return Unary(&Link::gateway, &pb::Gateway::Stub::RequestCapture, wanted);
  }
  absl::StatusOr<pb::CaptureRequest> ReadCaptureRequest(const pb::CaptureRequest& id) override {
    return Unary(&Link::gateway, &pb::Gateway::Stub::ReadCaptureRequest, id);
  }

  absl::StatusOr<pb::CreateTokenResponse> CreateToken(const pb::TokenRecord& wanted) override {
    return Unary(&Link::gateway, &pb::Gateway::Stub::CreateToken, wanted);
  }

  absl::Status RevokeToken(const pb::RevokeTokenRequest& request) override {
    return Unary(&Link::gateway, &pb::Gateway::Stub::RevokeToken, request).status();
  }

  absl::Status SetQuota(const pb::Quota& quota) override {
    return Unary(&Link::gateway, &pb::Gateway::Stub::SetQuota, quota).status();
  }

  absl::Status Backup(const BackupSink& sink) override {
    ASSIGN_OR_RETURN(const auto call, Begin());
    return call->ReadAll(*call->link->gateway->Backup(&call->context, {}), sink);
  }

 private:
  absl::StatusOr<std::unique_ptr<Call>> Begin() {
    ASSIGN_OR_RETURN(std::shared_ptr<Link> link, links_->Current());
    return std::make_unique<Call>(links_, std::move(link), credentials_);
  }

  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Unary(std::unique_ptr<Stub> Link::* stub,
                                 grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                              Response*),
                                 const Request& request) {
    ASSIGN_OR_RETURN(const auto call, Begin());
    Response response;
    Stub& target = *((*call->link).*stub);
    RETURN_IF_ERROR(call->Ended((target.*method)(&call->context, request, &response)));
    return response;
  }

  absl::StatusOr<std::shared_ptr<HeldReport>> BeginAsking(bool of_gateway,
                                                          pb::QueryRequest request) {
    const QueryControl* query = QueryControl::Current();
    const auto held = std::make_shared<HeldReport>();
    ASSIGN_OR_RETURN(held->call, Begin());
    Call& call = *held->call;
    // A server's time limit is for computing, and must not end a report that it only holds. It
    // cancels the call instead.
    if (QueueTicket::Current() == nullptr) call.TakeDeadlineOf(query);
    request.set_progress(query != nullptr);
    const auto prepare = [&](grpc::CompletionQueue* queue) {
      return of_gateway ? call.link->gateway->PrepareAsyncQuery(&call.context, request, queue)
                        : call.link->worker->PrepareAsyncAnalyze(&call.context, request, queue);
    };
    held->reader.emplace(call.context, prepare, query != nullptr ? query->progress() : nullptr);
    return held;
  }

  absl::StatusOr<DeferredParts> Ask(bool of_gateway, const pb::QueryRequest& request,
                                    const PartSink& sink) {
    QueueTicket* ticket = QueueTicket::Current();
    if (ticket != nullptr && ticket->must_wait()) return QueueTicket::MustWait();
    std::shared_ptr<void> unkept;
    std::shared_ptr<void>& kept =
        ticket == nullptr ? unkept
                          : ticket->Kept(absl::StrFormat("call %p %d %s", links_.get(), of_gateway,
                                                         request.SerializeAsString()));
    auto held = std::static_pointer_cast<HeldReport>(std::exchange(kept, nullptr));
    if (held == nullptr) {
      ASSIGN_OR_RETURN(held, BeginAsking(of_gateway, request));
    }
    while (held->handle.empty()) {
      const absl::StatusOr<std::optional<pb::ReportPart>> next = held->Next();
      if (ticket != nullptr && ticket->must_wait()) kept = held;
      RETURN_IF_ERROR(next.status());
      const std::optional<pb::ReportPart>& part = *next;
      if (!part) return DeferredParts();
      RETURN_IF_ERROR(sink(*part));
      held->handle = part->end().handle();
    }
    return DeferredParts(std::bind_front(&HeldReport::ReadDeferred, held, credentials_));
  }

  const std::shared_ptr<Links> links_;
  const Credentials credentials_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ServerApi>> ConnectToServer(std::string_view addresses,
                                                           Credentials credentials,
                                                           const Tls& tls) {
  // gRPC ends the process over anything else in metadata.
  const auto printable = [](char c) { return c >= ' ' && c <= '~'; };
  if (!std::ranges::all_of(credentials.authorization + credentials.team, printable)) {
    return InvalidArgument("a token or team is one line of plain ASCII, and this one is not");
  }
  std::vector<std::string> parsed;
  for (const std::string_view text : Split(addresses, ',')) {
    ASSIGN_OR_RETURN(const Address address, Address::Parse(Trim(text)));
    parsed.push_back(address.ToString());
  }
  return std::make_unique<RemoteServer>(std::move(parsed), std::move(credentials), tls);
}

}  // namespace purlin
