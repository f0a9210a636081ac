#include "proto/rpc/streamed_calls.h"

#include <grpcpp/support/slice.h>

#include <chrono>
#include <utility>

#include "base/exceptions.h"
#include "base/utf8.h"

namespace purlin {
namespace {

// A status travels in a header, where a byte may take three and 8 kB is the limit.
constexpr size_t kMaxMessageBytes = 2000;

// A tag of the completion queue. `done` keeps its exchange alive while the operation is under way.
struct Operation {
  void* Then(std::function<void(bool ok)> next) {
    done = std::move(next);
    return this;
  }

  std::function<void(bool ok)> done;
};

}  // namespace

Credentials CredentialsIn(const std::multimap<grpc::string_ref, grpc::string_ref>& metadata) {
  const auto value = [&](const char* name) {
    const auto found = metadata.find(name);
    return found == metadata.end() ? "" : std::string(found->second.data(), found->second.size());
  };
  return {value(kAuthorizationHeader), value(kTeamHeader)};
}

grpc::Status ToGrpcStatus(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          ToValidUtf8(MessageOf(status).substr(0, kMaxMessageBytes))};
}

class StreamedCalls::Exchange : public ServedRequest,
                                public StreamedCall,
                                public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(StreamedCalls& calls, std::shared_ptr<const StreamedMethod> method)
      : ServedRequest(calls.admission_, method->sends_the_same),
        calls_(calls),
        method_(std::move(method)) {}

  void AwaitCall() {
    const std::shared_ptr<Exchange> self = shared_from_this();
    context_.AsyncNotifyWhenDone(end_.Then([self](bool /*ok*/) { self->Closed(); }));
    method_->accept(&context_, &request_, &writer_, calls_.queue_.get(),
                    step_.Then([self](bool ok) { self->Arrived(ok); }));
  }

  const Credentials& credentials() const override { return credentials_; }

  absl::Status ReadRequest(google::protobuf::MessageLite& request) const override {
    grpc::Slice bytes;
    const bool parsed = request_.DumpToSingleSlice(&bytes).ok() &&
                        request.ParseFromArray(bytes.begin(), static_cast<int>(bytes.size()));
    return parsed ? absl::OkStatus() : InvalidArgument("the request is malformed");
  }

  absl::Status Write(const google::protobuf::MessageLite& message) override {
    return Send(message.SerializeAsString());
  }

  void SendProgress() override { sends_progress_ = true; }

  void StayOpen(std::shared_ptr<void> held) override {
    const std::lock_guard lock(mutex_);
    held_ = std::move(held);
  }

 private:
  void Arrived(bool ok) {
    // The end of a call that never began is not reported.
    if (!ok) return void(end_.done = nullptr);
    calls_.Accept(method_);
    arrived_ = std::chrono::steady_clock::now();
    credentials_ = CredentialsIn(context_.client_metadata());
    if (const auto deadline = context_.deadline(); deadline != decltype(deadline)::max()) {
      query().LimitTime(std::chrono::ceil<std::chrono::milliseconds>(
          deadline - std::chrono::system_clock::now()));
    }
    const absl::Status started = calls_.Start(shared_from_this());
    if (started.ok()) return;
    calls_.observe_(method_->name, started, 0);
    const std::lock_guard lock(mutex_);
    Finish(started);
  }

  void Closed() {
    if (query().status().ok()) query().Cancel(absl::CancelledError("the client has gone"));
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }

  absl::Status Attempt() override {
    absl::Status status = CatchExceptions([&] { return method_->handle(*this); });
    if (ticket().must_wait()) return status;
    if (!status.ok() && !query().status().ok()) status = query().status();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - arrived_;
    calls_.observe_(method_->name, status, taken.count());
    return status;
  }

  void Tick() override {
    if (!sends_progress_) return;
    {
      const std::lock_guard lock(mutex_);
      progress_ = ticket().progress();
    }
    Changed();
  }

  void Changed() override {
    const std::lock_guard lock(mutex_);
    if (is_writing_ || closed_) return;
    const std::optional<absl::Status> ended = outcome();
    if (ended && WasStopped(*ended)) return Finish(*ended);
    if (std::optional<absl::StatusOr<std::string>> piece = TakePiece())
      return piece->ok() ? StartWrite(**piece) : Finish(piece->status());
    if (ended) {
      if (!ended->ok() || held_ == nullptr) Finish(*ended);
    } else if (progress_ != progress_sent_) {
      progress_sent_ = progress_;
      pb::ReportPart part;
      part.mutable_progress()->set_stage(progress_.stage);
      part.mutable_progress()->set_fraction(progress_.fraction);
      part.mutable_progress()->set_waiting(progress_.waiting);
      StartWrite(part.SerializeAsString());
    }
  }

  // These two need the lock.
  void StartWrite(const std::string& bytes) {
    grpc::Slice slice(bytes);
    is_writing_ = true;
    writer_.Write(grpc::ByteBuffer(&slice, 1), step_.Then([self = shared_from_this()](bool ok) {
      {
        const std::lock_guard lock(self->mutex_);
        self->is_writing_ = false;
        self->closed_ |= !ok;
      }
      self->Changed();
    }));
  }

  void Finish(const absl::Status& status) {
    closed_ = true;
    writer_.Finish(ToGrpcStatus(status), step_.Then([self = shared_from_this()](bool /*ok*/) {}));
  }

  StreamedCalls& calls_;
  const std::shared_ptr<const StreamedMethod> method_;
  grpc::ServerContext context_;
  grpc::ByteBuffer request_;
  StreamedMethod::Writer writer_{&context_};
  Operation step_;  // the arrival, a write or the finish
  Operation end_;
  Credentials credentials_;
  std::chrono::steady_clock::time_point arrived_;
  std::atomic<bool> sends_progress_ = false;

  std::mutex mutex_;  // guards all below, and `writer_`
  bool is_writing_ = false;
  bool closed_ = false;
  std::shared_ptr<void> held_;
  RequestProgress progress_;
  RequestProgress progress_sent_;
};

StreamedCalls::StreamedCalls(std::unique_ptr<grpc::ServerCompletionQueue> queue,
                             Admission* admission, CallObserver observe)
    : queue_(std::move(queue)), admission_(admission), observe_(std::move(observe)) {
  thread_ = std::thread([this] {
    void* tag = nullptr;
    for (bool ok = false; queue_->Next(&tag, &ok);) {
      CatchExceptions([&] {
        std::exchange(static_cast<Operation*>(tag)->done, nullptr)(ok);
        return absl::OkStatus();
      }).IgnoreError();
    }
  });
}

StreamedCalls::~StreamedCalls() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  runner_.reset();
  queue_->Shutdown();
  thread_.join();
}

void StreamedCalls::Serve(StreamedMethod method) {
  // gRPC keeps further calls until one is accepted. The spares are for a failed allocation, which
  // would otherwise leave the method with nothing that accepts.
  constexpr int kAcceptedAtOnce = 16;
  const auto shared = std::make_shared<const StreamedMethod>(std::move(method));
  for (int i = 0; i < kAcceptedAtOnce; ++i) Accept(shared);
}

void StreamedCalls::Accept(const std::shared_ptr<const StreamedMethod>& method) {
  const std::lock_guard lock(mutex_);
  if (!stopping_) std::make_shared<Exchange>(*this, method)->AwaitCall();
}

absl::Status StreamedCalls::Start(const std::shared_ptr<Exchange>& exchange) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return absl::UnavailableError("the server is stopping");
  if (runner_->busy()) return absl::ResourceExhaustedError("the server is busy; try again");
  return runner_->Start(exchange);
}

}  // namespace purlin
