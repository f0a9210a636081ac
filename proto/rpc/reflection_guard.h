// Reflection is gRPC's own service, so no handler of ours can ask it for a token. This cancels the
// call instead. For server.cc only: the header is heavy.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>

#include <functional>
#include <map>
#include <string_view>
#include <utility>

namespace purlin {

class ReflectionGuard : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  using Admits = std::function<bool(const std::multimap<grpc::string_ref, grpc::string_ref>&)>;
  explicit ReflectionGuard(Admits admits) : admits_(std::move(admits)) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* call) override {
    const std::string_view method = call->method() != nullptr ? call->method() : "";
    return method.starts_with("/grpc.reflection.") ? new Check(admits_, *call) : nullptr;
  }

 private:
  class Check : public grpc::experimental::Interceptor {
   public:
    Check(const Admits& admits, grpc::experimental::ServerRpcInfo& call)
        : admits_(admits), call_(call) {}

    void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
      using enum grpc::experimental::InterceptionHookPoints;
      if (batch->QueryInterceptionHookPoint(POST_RECV_INITIAL_METADATA) &&
          !admits_(*batch->GetRecvInitialMetadata())) {
        call_.server_context()->TryCancel();
      }
      batch->Proceed();
    }

   private:
    const Admits& admits_;
    grpc::experimental::ServerRpcInfo& call_;
  };

  const Admits admits_;
};

}  // namespace purlin
