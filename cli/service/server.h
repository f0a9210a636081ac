// A whole server, wired together: store, worker, gateway, gRPC and HTTP.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "analysis/sql/limits.h"
#include "base/address.h"
#include "base/admission.h"
#include "gateway/fleet_index.h"
#include "gateway/http/proxy_sign_in.h"
#include "gateway/http/server.h"
#include "gateway/metrics.h"
#include "gateway/worker_peers.h"
#include "gateway/worker_pool.h"
#include "proto/rpc/server.h"
#include "store/troubles.h"
#include "worker/worker_service.h"

namespace purlin {

struct ServerOptions {
  StoreOptions store;
  WorkerOptions worker;
  bool has_worker = true;
  bool has_gateway = true;  // otherwise it answers every query itself, and keeps no index warm

  Address grpc = {"127.0.0.1", 0};
  Address http = {"127.0.0.1", 0};
  std::string advertised;  // by which the cluster's other servers reach it; by default `grpc`
  std::string path_prefix;
  Tls tls;
  std::string admin_token;  // by default that of the data folder, which the first start writes
  ProxyOptions proxy;
  double max_queries_per_second = 200;
  AdmissionOptions admission;
  SqlLimits sql_limits = kDefaultServerSqlLimits;
};

// Destroying it drains it: it leaves the list of workers, then finishes its calls and merges.
class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(ServerOptions options);
  ~Server() { draining_ = true; }

  // With the ports and the token that it came to use.
  const ServerOptions& options() const { return options_; }

 private:
  absl::Status OpenParts();
  absl::Status Listen();
  void RefreshIndex();
  absl::StatusOr<std::unique_ptr<ServerApi>> Admit(const Credentials& credentials);
  absl::Status ScanForPeer(const Credentials& credentials, ScanCaller& caller);
  ServerParts Parts();
  std::vector<ExportedMetric> MetricsOfProcess() const;

  ServerOptions options_;
  std::atomic<bool> open_ = false;
  std::atomic<bool> draining_ = false;
  // Each may use those above it.
  Store store_;
  std::optional<Access> access_;
  std::optional<Admission> admission_;
  std::optional<WorkerPeers> peers_;
  std::optional<WorkerService> worker_;
  std::optional<WorkerPool> pool_;
  std::optional<FleetIndex> fleet_;
  ServiceMetrics metrics_;
  std::optional<TroubleWatch> troubles_;
  std::chrono::steady_clock::time_point next_indexing_;
  std::optional<Periodic> indexing_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<RpcServer> rpc_;
  std::optional<WorkerListing> listing_;
};

}  // namespace purlin
