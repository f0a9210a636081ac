#include <sys/resource.h>

#include "base/memory.h"
#include "base/strings.h"
#include "cli/log.h"
#include "cli/service/commands.h"
#include "cli/service/server.h"
#include "cli/service/store_flags.h"
#include "cli/stop_signals.h"
#include "commands/client/connect.h"
#include "commands/client/duration_flag.h"

namespace purlin {
namespace {

constexpr size_t kMinTokenBytes = 16;

absl::StatusOr<Address> ListeningAddress(const Flags& flags, std::string_view name,
                                         std::string_view fallback) {
  absl::StatusOr<Address> address = Address::Parse(flags.Text(name, fallback));
  RETURN_IF_ERROR(WithContext(address.status(), StrCat("--", name)));
  if (!address->is_loopback() && !flags.Has("tls-cert") && !flags.Has("insecure")) {
    return InvalidArgument(
        "--%s %s would let tokens cross the network in the clear; give --tls-cert and --tls-key, "
        "or --insecure",
        name, address->ToString());
  }
  return address;
}

absl::Status ReadNetworkFlags(const Flags& flags, ServerOptions& options) {
  ASSIGN_OR_RETURN(options.grpc, ListeningAddress(flags, "grpc", "127.0.0.1:8051"));
  ASSIGN_OR_RETURN(options.http, ListeningAddress(flags, "http", "127.0.0.1:8050"));
  if (flags.Has("tls-cert") != flags.Has("tls-key"))
    return InvalidArgument("--tls-cert and --tls-key go together");
  options.tls.enabled = flags.Has("tls-cert");
  ASSIGN_OR_RETURN(options.tls.certificate, ReadPemFlag(flags, "tls-cert"));
  ASSIGN_OR_RETURN(options.tls.key, ReadPemFlag(flags, "tls-key"));
  ASSIGN_OR_RETURN(options.tls.authority, ReadPemFlag(flags, "tls-ca"));
  RETURN_IF_ERROR(WithContext(CheckServerTls(options.tls), flags.Text("tls-cert")));
  options.advertised = flags.Text("advertise");
  if (flags.Has("advertise"))
    RETURN_IF_ERROR(WithContext(Address::Parse(options.advertised).status(), "--advertise"));
  const std::string prefix = flags.Text("path-prefix");
  for (const std::string_view part : Split(prefix, '/')) {
    if (!part.empty()) StrAppend(&options.path_prefix, "/", part);
  }
  ASSIGN_OR_RETURN(options.max_queries_per_second,
                   flags.Number("max-query-rate", options.max_queries_per_second, 0.001));
  return absl::OkStatus();
}

absl::Status ReadWorkerFlags(const Flags& flags, ServerOptions& options) {
  WorkerOptions& worker = options.worker;
  const std::chrono::seconds least(1);
  worker.log = Log;
  ASSIGN_OR_RETURN(worker.quiet_time, DurationFlag(flags, "quiet-time", worker.quiet_time));
  ASSIGN_OR_RETURN(worker.clean_up_pause,
                   DurationFlag(flags, "clean-up-every", worker.clean_up_pause, least));
  if (flags.Has("retain")) {
    ASSIGN_OR_RETURN(worker.retention, DurationFlag(flags, "retain", {}, least));
  }
  if (options.store.etcd)
    worker.sweep_delay = std::min<Milliseconds>(worker.clean_up_pause, std::chrono::minutes(10));
  ASSIGN_OR_RETURN(const int64_t uploads, flags.Int("max-uploads", worker.max_uploads, 1, 400));
  worker.max_uploads = static_cast<int>(uploads);
  ASSIGN_OR_RETURN(const double gigabytes, flags.Number("results-gb", 4, 0.01, 1e6));
  options.store.max_result_bytes = static_cast<uint64_t>(gigabytes * (1 << 30));
  return absl::OkStatus();
}

absl::Status CheckCluster(const Flags& flags, const ServerOptions& options) {
  if (!options.store.etcd)
    return flags.Has("role") ? InvalidArgument("--role is for a cluster, which needs --etcd")
                             : absl::OkStatus();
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

absl::StatusOr<ServerOptions> OptionsOf(const Flags& flags) {
  ServerOptions options = {.has_worker = flags.Text("role") != "gateway",
                           .has_gateway = flags.Text("role") != "worker"};
  ASSIGN_OR_RETURN(options.store, StoreOptionsOf(flags));
  RETURN_IF_ERROR(ReadNetworkFlags(flags, options));
  RETURN_IF_ERROR(ReadWorkerFlags(flags, options));
  if (flags.Has("admin-token-file")) {
    ASSIGN_OR_RETURN(options.admin_token, ReadTokenFile(flags.Text("admin-token-file")));
    if (options.admin_token.size() < kMinTokenBytes) {
      return InvalidArgument(
          "%s: a token of under %d characters could be guessed; try `openssl rand -hex 16`",
          flags.Text("admin-token-file"), kMinTokenBytes);
    }
  }
  RETURN_IF_ERROR(CheckCluster(flags, options));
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
  ASSIGN_OR_RETURN(ServerOptions wanted, OptionsOf(invocation.client));
  AllowManyFiles();
  KeepLittleFreedMemory();
  StopSignals signals;
  ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(std::move(wanted)));
  const ServerOptions& options = server->options();
  Log(StrCat("serving gRPC on ", options.grpc.ToString(), " and the page on ",
             options.tls.enabled ? "https://" : "http://", options.http.ToString(),
             options.path_prefix, "/"));
  Log("the admin's token is in " +
      invocation.client.Text("admin-token-file", options.store.folder + "/admin.token"));
  signals.Wait();
  Log("finishing the calls and merges that are under way");
  return kExitDone;
}

}  // namespace

Command ServeCommand() {
  using enum FlagSpec::Takes;
  using enum FlagSpec::Use;
  return {
      CommandSpec{
          .name = "serve",
          .summary = "Keep jobs, and answer for them over gRPC and on a web page",
          .arguments = CommandSpec::Arguments::kNone,
          .flags =
              {
                  {"--config", "A YAML file of these flags, as NAME: VALUE; the command line wins",
                   kOne, "FILE", kConfigFile},
                  {"--grpc", "Where to listen for gRPC (default 127.0.0.1:8051)", kOne, "HOST:PORT",
                   kClient},
                  {"--http", "Where to listen for HTTP (default 127.0.0.1:8050)", kOne, "HOST:PORT",
                   kClient},
                  {"--path-prefix", "Also serve HTTP below this path, for a proxy", kOne, "PATH",
                   kClient},
                  {"--admin-token-file",
                   "The admin's token (default: admin.token in --data-dir, made at the first "
                   "start)",
                   kOne, "FILE", kClient},
                  {"--tls-cert", "Serve both by TLS, with this certificate chain", kOne, "FILE",
                   kClient},
                  {"--tls-key", "Its key", kOne, "FILE", kClient},
                  {"--tls-ca",
                   "The authority of the cluster's other servers (default: the system's)", kOne,
                   "FILE", kClient},
                  {"--role",
                   "In a cluster, be only this",
                   kOne,
                   "ROLE",
                   kClient,
                   {"worker", "gateway"}},
                  {"--advertise", "The gRPC address by which other servers reach this one", kOne,
                   "HOST:PORT", kClient},
                  {"--quiet-time",
                   "Seal an agents' job that lacks ranks after this long (default 5m)", kOne,
                   "DURATION", kClient},
                  {"--retain",
                   "Remove jobs this long after their last change, unless in a bundle (default: "
                   "never)",
                   kOne, "DURATION", kClient},
                  {"--clean-up-every",
                   "How often to look for old jobs and orphaned files (default 1h)", kOne,
                   "DURATION", kClient},
                  {"--results-gb", "Disk space for cached reports (default 4)", kOne, "N", kClient},
                  {"--max-uploads", "Shards taken at once; more are told to wait (default 128)",
                   kOne, "N", kClient},
                  {"--max-query-rate", "Queries a second for each token (default 200)", kOne, "N",
                   kClient},
              },
          .examples = {"purlin serve --data-dir ./purlin-data",
                       "purlin serve --config /etc/purlin/server.yaml",
                       "purlin serve --etcd e1:2379,e2:2379,e3:2379 --etcd-ca ca.pem --shared-dir "
                       "/shared/purlin --data-dir /var/lib/purlin --admin-token-file admin.token"},
      }
          .With(StoreFlags()),
      Serve};
}

}  // namespace purlin
