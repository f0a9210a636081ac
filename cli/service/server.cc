#include "cli/service/server.h"

#include "base/digest.h"
#include "commands/client/connect.h"
#include "gateway/http/routes.h"
#include "gateway/queue_metrics.h"
#include "gateway/web/page.h"
#include "store/keys.h"
#include "store/tokens.h"

namespace purlin {
namespace {

// How long a new job may be missing from the fleet index, which a query then has to fill. The value
// is a judgement.
constexpr std::chrono::seconds kIndexingPause(5);
// Each round reads the record of every job. At a large site the pause is therefore this many times
// as long as a round, up to a limit, since the first round may take far longer than the others.
constexpr int kPausesPerIndexing = 20;
constexpr std::chrono::minutes kLongestIndexingPause(2);

absl::StatusOr<std::string> AdminTokenIn(const std::string& folder) {
  const std::string path = folder + "/admin.token";
  if (absl::IsNotFound(ReadTokenFile(path).status())) {
    RETURN_IF_ERROR(PublishFile(FileSystem::Real(), path, NewToken() + "\n"));
  }
  return ReadTokenFile(path);
}

Tls TlsToPeers(const Tls& own) { return {own.enabled, own.authority}; }

std::vector<ExportedMetric> MetricsOf(const WorkerCounters& counters) {
  const auto value = [](int64_t count) { return static_cast<double>(count); };
  return {
      {"purlin_shards_total",
       "Shards that this worker has kept.",
       {{{}, value(counters.shards_kept)}}},
      {"purlin_shard_bytes_total", "Bytes of those shards.", {{{}, value(counters.shard_bytes)}}},
      {"purlin_uploads_deferred_total",
       "Uploads told to come back later.",
       {{{}, value(counters.uploads_deferred)}}},
      {"purlin_merges_total",
       "Merges that this worker has ended.",
       {{{{"result", "done"}}, value(counters.merges_done)},
        {{{"result", "failed"}}, value(counters.merges_failed)}}},
      {"purlin_merge_seconds_total",
       "Time taken by the merges that were done.",
       {{{}, value(counters.merge_microseconds) / 1e6}}},
      {"purlin_ranges_folded_total",
       "Ranges of ranks that this worker has folded for merges.",
       {{{}, value(counters.ranges_folded)}}},
      {"purlin_summaries_remade_total",
       "Summaries that this worker has made again from the shards.",
       {{{}, value(counters.summaries_remade)}}},
      {"purlin_ranks_scanned_for_peers_total",
       "Ranks that this worker has scanned for the queries of other workers.",
       {{{}, value(counters.ranks_scanned_for_peers)}}},
      {"purlin_reports_total",
       "Reports asked of this worker, by whether it had them.",
       {{{{"cache", "hit"}}, value(counters.report_hits)},
        {{{"cache", "miss"}}, value(counters.report_misses)}}},
      {"purlin_reports_shared_total",
       "Reports taken from an equal query that was under way.",
       {{{}, value(counters.reports_shared)}}},
  };
}

std::vector<ExportedMetric> MetricsOf(const FleetIndex::Counts& counts) {
  return {{"purlin_index_jobs",
           "Jobs in this server's fleet index.",
           {{{}, static_cast<double>(counts.jobs)}}},
          {"purlin_index_names",
           "Names of kernels and hosts in it.",
           {{{}, static_cast<double>(counts.names)}}},
          {"purlin_index_summaries_read_total",
           "Summaries that were read to fill it.",
           {{{}, static_cast<double>(counts.summaries_read)}}}};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(ServerOptions options) {
  auto server = std::make_unique<Server>();
  server->options_ = std::move(options);
  RETURN_IF_ERROR(server->OpenParts());
  RETURN_IF_ERROR(server->Listen());
  return server;
}

absl::Status Server::OpenParts() {
  ASSIGN_OR_RETURN(store_, Store::Open(options_.store));
  if (options_.admin_token.empty()) {
    ASSIGN_OR_RETURN(options_.admin_token, AdminTokenIn(options_.store.folder));
  }
  access_.emplace(*store_.catalogue, options_.admin_token, options_.max_queries_per_second);
  options_.admission.resident_bytes = ResidentBytes;
  admission_.emplace(options_.admission);
  options_.worker.build = DigestOfFile("/proc/self/exe").value_or(RandomId());
  fleet_.emplace(*store_.files, options_.worker.build);
  if (options_.has_worker && options_.store.etcd) {
    peers_.emplace(options_.admin_token, TlsToPeers(options_.tls));
    options_.worker.call_peers = std::bind_front(&WorkerPeers::CallEach, &*peers_);
  }
  if (options_.has_worker) worker_.emplace(store_, options_.worker);
  return absl::OkStatus();
}

ServerParts Server::Parts() {
  Workers& nearest = worker_ ? static_cast<Workers&>(*worker_) : *pool_;
  return {store_,
          *access_,
          nearest,
          pool_ ? *pool_ : nearest,
          *fleet_,
          options_.sql_limits,
          {options_.advertised, options_.tls.enabled}};
}

absl::StatusOr<std::unique_ptr<ServerApi>> Server::Admit(const Credentials& credentials) {
  if (!open_) return absl::UnavailableError("the server is starting");
  ASSIGN_OR_RETURN(Caller caller, access_->Identify(credentials));
  return OpenSession(Parts(), std::move(caller));
}

absl::Status Server::ScanForPeer(const Credentials& credentials, ScanCaller& caller) {
  if (!open_ || draining_) return absl::UnavailableError("the server is starting or stopping");
  ASSIGN_OR_RETURN(const std::string team, TeamOfPeer(*access_, credentials));
  return worker_->Scan(team, &*admission_, caller);
}

std::vector<ExportedMetric> Server::MetricsOfProcess() const {
  std::vector<ExportedMetric> metrics;
  if (worker_) metrics = MetricsOf(worker_->counters());
  std::ranges::move(MetricsOf(fleet_->counts()), std::back_inserter(metrics));
  std::ranges::move(QueueMetrics(*admission_), std::back_inserter(metrics));
  if (peers_) {
    metrics.push_back({"purlin_peers",
                       "Other workers with which this one can share a scan.",
                       {{{}, static_cast<double>(peers_->size())}}});
  }
  ExportedMetric full = {"purlin_storage_full",
                         "Whether writes to this storage are refused for lack of space."};
  const auto add = [&](const char* storage, bool is_full) {
    full.samples.push_back({{{"storage", storage}}, is_full ? 1.0 : 0.0});
  };
  if (!store_.folder.empty()) add("data", troubles_->data_disk_full());
  if (store_.in_cluster()) {
    add("shared", troubles_->shared_disk_full());
    add("etcd", troubles_->etcd_full());
  }
  metrics.push_back(std::move(full));
  if (store_.in_bucket()) {
    metrics.push_back({"purlin_bucket_failing",
                       "Whether this server's requests to the bucket are failing.",
                       {{{}, store_.files->store().LastFailure().ok() ? 0.0 : 1.0}}});
  }
  return metrics;
}

absl::Status Server::Listen() {
  const auto admit = [this](const Credentials& credentials) { return Admit(credentials); };
  const auto observe = [this](std::string_view call, const absl::Status& status, double seconds) {
    metrics_.Observe(call, status, seconds);
  };
  ScanHandler scan;
  if (peers_) scan = std::bind_front(&Server::ScanForPeer, this);
  ASSIGN_OR_RETURN(rpc_, RpcServer::Start(options_.grpc.ToString(), options_.tls, admit, observe,
                                          &*admission_, scan));
  options_.grpc.port = rpc_->port();
  if (options_.advertised.empty()) options_.advertised = options_.grpc.ToString();
  if (options_.store.etcd && options_.has_gateway) {
    pool_.emplace(*store_.catalogue,
                  WorkerPool::Options{options_.admin_token, TlsToPeers(options_.tls),
                                      worker_ ? &*worker_ : nullptr,
                                      worker_ ? options_.advertised : "", &store_.files->store()});
  }
  troubles_.emplace(store_, options_.advertised, options_.worker.log);
  open_ = true;

  const ProxyOptions& proxy = options_.proxy;
  Site site = {.admit = admit,
               .observe = observe,
               .page = ServedPage({}, proxy.secret.empty() ? nullptr : &proxy.sign_out_url),
               .page_policy = PagePolicy(),
               .path_prefix = options_.path_prefix,
               .proxy = proxy};
  site.answer = [this](const Credentials& credentials,
                       const Query& query) -> absl::StatusOr<Report> {
    ASSIGN_OR_RETURN(Caller caller, access_->Identify(credentials));
    return AnswerInProcess(Parts(), std::move(caller), query);
  };
  site.metrics = [this](const Credentials& credentials) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const Caller caller, access_->Identify(credentials));
    return metrics_.Render(Parts(), caller, MetricsOfProcess(), options_.has_gateway);
  };
  site.ready = [this] {
    const bool ready = !draining_ && store_.catalogue->Get(keys::kFormat).ok();
    return ready ? absl::OkStatus()
                 : absl::UnavailableError("the server is stopping, or its catalogue is away");
  };
  ASSIGN_OR_RETURN(http_, HttpServer::Start(options_.http, options_.tls, RoutesOf(std::move(site)),
                                            &*admission_));
  options_.http.port = http_->port();

  if (worker_) {
    listing_.emplace(*store_.catalogue, LiveWorker{options_.advertised, options_.worker.build},
                     &store_.files->store(), options_.admin_token);
  }
  if (peers_) peers_->Follow(*store_.catalogue, {options_.advertised, options_.worker.build});
  if (options_.has_gateway) indexing_.emplace(kIndexingPause, [this] { RefreshIndex(); });
  return absl::OkStatus();
}

void Server::RefreshIndex() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  if (start < next_indexing_) return;
  const Caller site_wide = {.team = kDefaultTeam, .sees_all_teams = true};
  // Whoever needs what is missing reads it, and is told of any failure.
  if (!fleet_->Refresh(*DirectoryFor(Parts(), site_wide), draining_).ok()) return;
  const Clock::time_point end = Clock::now();
  next_indexing_ =
      end + std::min<Clock::duration>(kPausesPerIndexing * (end - start), kLongestIndexingPause);
}

}  // namespace purlin
