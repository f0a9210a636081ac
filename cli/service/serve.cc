#include <sys/resource.h>

#include "base/memory.h"
#include "base/strings.h"
#include "cli/config_file.h"
#include "cli/log.h"
#include "cli/service/commands.h"
#include "cli/service/proxy_flags.h"
#include "cli/service/server.h"
#include "cli/service/store_flags.h"
#include "cli/stop_signals.h"

namespace purlin {
namespace {

struct ServeArguments {
  ServerOptions server;
  StoreArguments store;
  ProxyArguments proxy;
  std::string grpc = "127.0.0.1:8051";
  std::string http = "127.0.0.1:8050";
  std::string path_prefix;
  std::optional<std::string> admin_token_file;
  TlsFiles tls;
  std::string role;
  std::optional<std::string> advertised;
  std::optional<int64_t> query_memory_mb;
  double download_buffer_gb = 4;
  double results_gb = 4;
  double bucket_cache_gb = 8;
};

void BindSharingFlags(FlagSet& flags, ServeArguments& given) {
  AdmissionOptions& admission = given.server.admission;
  flags
      .Add("--query-memory-mb", given.query_memory_mb, "N",
           "Memory for all running queries (default: half of the machine's or the container's)")
      .Range(1, 1e9);
  flags
      .Add("--max-team-scans", admission.max_running, "N",
           "Large scans that one team runs at once, and likewise small ones (default: the cores)")
      .Range(1, 1000);
  flags
      .Add("--max-team-queue", admission.max_waiting, "N",
           "Queries of one team that may wait; more are refused (default 200)")
      .Range(0, 1e5);
  flags
      .Add("--query-timeout", admission.time_limit, "DURATION",
           "Stop a query after this long, its wait included (default 1h)")
      .Range(1);
  flags
      .Add("--download-buffer-gb", given.download_buffer_gb, "N",
           "Space in TMPDIR for answers that slow clients have yet to read (default 4)")
      .Range(0, 1e6);
}

void BindServeFlags(FlagSet& flags, ServeArguments& given) {
  WorkerOptions& worker = given.server.worker;
  BindConfigFlag(flags);
  flags.Add("--grpc", given.grpc, "HOST:PORT", "Where to listen for gRPC (default 127.0.0.1:8051)");
  flags.Add("--http", given.http, "HOST:PORT", "Where to listen for HTTP (default 127.0.0.1:8050)");
  flags.Add("--path-prefix", given.path_prefix, "PATH",
            "Also serve HTTP below this path, for a proxy");
  flags.Add("--admin-token-file", given.admin_token_file, "FILE",
            "The admin's token (default: admin.token in --data-dir, made at the first start)");
  flags.Add("--tls-cert", given.tls.certificate, "FILE",
            "Serve both by TLS, with this certificate chain");
  flags.Add("--tls-key", given.tls.key, "FILE", "Its key");
  flags.Add("--tls-ca", given.tls.authority, "FILE",
            "The authority of the cluster's other servers (default: the system's)");
  flags.Add("--role", given.role, "ROLE", "In a cluster, be only this")
      .Choices({"worker", "gateway"});
  flags.Add("--advertise", given.advertised, "HOST:PORT",
            "The gRPC address by which other servers reach this one");
  flags.Add("--quiet-time", worker.quiet_time, "DURATION",
            "Seal an agents' job that lacks ranks after this long (default 5m)");
  flags
      .Add("--retain", worker.retention, "DURATION",
           "Remove jobs this long after their last change, unless in a bundle (default: never)")
      .Range(1000);
  flags
      .Add("--retain-shards", worker.shard_retention, "DURATION",
           "Likewise drop only a job's shards, and keep its summary and diagnosis (default: never)")
      .Range(1000);
  flags
      .Add("--clean-up-every", worker.clean_up_pause, "DURATION",
           "How often to look for old jobs and orphaned files (default 1h)")
      .Range(1000);
  flags.Add("--results-gb", given.results_gb, "N", "Disk space for cached reports (default 4)")
      .Range(0.01, 1e6);
  flags
      .Add("--s3-cache-gb", given.bucket_cache_gb, "N",
           "Disk space for what was read from the bucket (default 8)")
      .Range(0, 1e6);
  // Each upload takes one of gRPC's 512 threads, and other calls need some too.
  flags
      .Add("--max-uploads", worker.max_uploads, "N",
           "Shards taken at once; more are told to wait (default 128)")
      .Range(1, 400);
  flags
      .Add("--max-query-rate", given.server.max_queries_per_second, "N",
           "Queries a second for each token (default 200)")
      .Range(0.001);
  BindSharingFlags(flags, given);
  SqlLimits& sql = given.server.sql_limits;
  flags
      .Add("--sql-timeout", sql.time, "DURATION",
           "Stop a SQL statement after this long (default 30s)")
      .Range(1);
  flags
      .Add("--sql-max-rows", sql.rows, "N", "Stop one whose result has more rows (default 1000000)")
      .Range(1);
  flags.Add("--sql-max-mb", sql.megabytes, "N", "Stop one that needs more memory (default 512)")
      .Range(1, 1e9);
  BindProxyFlags(flags, given.proxy);
  BindStoreFlags(flags, given.store);
}

constexpr FlagTable<ServeArguments> kServeFlags = {BindServeFlags, FlagSpec::Use::kClient};

absl::StatusOr<Address> ListeningAddress(const ServeArguments& given, std::string_view name,
                                         std::string_view text) {
  absl::StatusOr<Address> address = Address::Parse(text);
  RETURN_IF_ERROR(WithContext(address.status(), StrCat("--", name)));
  if (!address->is_loopback() && !given.tls.certificate && !given.store.insecure) {
    return InvalidArgument(
        "--%s %s would let tokens cross the network in the clear; give --tls-cert and --tls-key, "
        "or --insecure",
        name, address->ToString());
  }
  return address;
}

absl::Status SetNetworkOptions(const ServeArguments& given, ServerOptions& options) {
  ASSIGN_OR_RETURN(options.grpc, ListeningAddress(given, "grpc", given.grpc));
  ASSIGN_OR_RETURN(options.http, ListeningAddress(given, "http", given.http));
  ASSIGN_OR_RETURN(options.tls, ReadTls(given.tls, "tls"));
  RETURN_IF_ERROR(WithContext(CheckServerTls(options.tls), given.tls.certificate.value_or("")));
  options.advertised = given.advertised.value_or("");
  if (given.advertised)
    RETURN_IF_ERROR(WithContext(Address::Parse(options.advertised).status(), "--advertise"));
  for (const std::string_view part : Split(given.path_prefix, '/')) {
    if (!part.empty()) StrAppend(&options.path_prefix, "/", part);
  }
  return absl::OkStatus();
}

absl::Status CheckCluster(const ServerOptions& options) {
  if (options.admin_token.empty())
    return InvalidArgument(
        "a cluster needs --admin-token-file, with the same token on every server");
  if (!options.has_worker) return absl::OkStatus();
  if (options.store.folder.empty())
    return InvalidArgument("a worker needs --data-dir for its results");
  if (options.advertised.empty() && (options.grpc.host == "0.0.0.0" || options.grpc.host == "::")) {
    return InvalidArgument(
        "give --advertise HOST:PORT, by which the other servers reach this worker");
  }
  return absl::OkStatus();
}

absl::StatusOr<ServerOptions> ServerOptionsOf(const ServeArguments& given) {
  ServerOptions options = given.server;
  options.has_worker = given.role != "gateway";
  options.has_gateway = given.role != "worker";
  options.worker.log = Log;
  if (given.query_memory_mb) options.admission.memory_bytes = *given.query_memory_mb * 1'000'000;
  options.admission.outbox_bytes = static_cast<int64_t>(given.download_buffer_gb * (1 << 30));
  ASSIGN_OR_RETURN(options.store, StoreOptionsOf(given.store));
  options.store.max_result_bytes = static_cast<uint64_t>(given.results_gb * (1 << 30));
  options.store.max_bucket_cache_bytes = static_cast<uint64_t>(given.bucket_cache_gb * (1 << 30));
  RETURN_IF_ERROR(SetNetworkOptions(given, options));
  if (given.admin_token_file) {
    ASSIGN_OR_RETURN(options.admin_token, ReadSecretFile(*given.admin_token_file));
  }
  ASSIGN_OR_RETURN(options.proxy, ProxyOptionsOf(given.proxy));
  if (options.store.etcd) {
    RETURN_IF_ERROR(CheckCluster(options));
    options.worker.sweep_delay =
        std::min<Milliseconds>(options.worker.clean_up_pause, std::chrono::minutes(10));
  } else if (!given.role.empty()) {
    return InvalidArgument("--role is for a cluster, which needs --etcd");
  }
  return options;
}

// Every agent holds a connection.
void AllowManyFiles() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

absl::StatusOr<int> Serve(const Invocation& invocation) {
  ASSIGN_OR_RETURN(const ServeArguments given, kServeFlags.Read(invocation.client));
  ASSIGN_OR_RETURN(ServerOptions wanted, ServerOptionsOf(given));
  AllowManyFiles();
  TuneAllocator(ProcessKind::kService);
  StopSignals signals;
  ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(std::move(wanted)));
  const ServerOptions& options = server->options();
  Log(StrCat("serving gRPC on ", options.grpc.ToString(), " and the page on ",
             options.tls.enabled ? "https://" : "http://", options.http.ToString(),
             options.path_prefix, "/"));
  Log("the admin's token is in " +
      given.admin_token_file.value_or(options.store.folder + "/admin.token"));
  signals.Wait();
  Log("finishing the calls and merges that are under way");
  return kExitDone;
}

}  // namespace

Command ServeCommand() {
  return {
      CommandSpec{
          .name = "serve",
          .summary = "Keep jobs, and answer for them over gRPC and on a web page",
          .arguments = CommandSpec::Arguments::kNone,
          .flags = kServeFlags.specs(),
          .examples = {"purlin serve --data-dir ./purlin-data",
                       "purlin serve --config /etc/purlin/server.yaml",
                       "purlin serve --etcd e1:2379,e2:2379,e3:2379 --etcd-ca ca.pem --shared-dir "
                       "/shared/purlin --data-dir /var/lib/purlin --admin-token-file admin.token"},
      },
      Serve};
}

}  // namespace purlin
