#include "cli/service/store_flags.h"

#include "base/address.h"
#include "base/strings.h"
#include "commands/client/connect.h"
#include "commands/client/duration_flag.h"

namespace purlin {
namespace {

absl::StatusOr<EtcdOptions> EtcdOptionsOf(const Flags& client) {
  EtcdOptions etcd;
  etcd.prefix = client.Text("etcd-prefix", etcd.prefix);
  ASSIGN_OR_RETURN(etcd.tls.authority, ReadPemFlag(client, "etcd-ca"));
  ASSIGN_OR_RETURN(etcd.tls.certificate, ReadPemFlag(client, "etcd-cert"));
  ASSIGN_OR_RETURN(etcd.tls.key, ReadPemFlag(client, "etcd-key"));
  if (client.Has("etcd-cert") != client.Has("etcd-key"))
    return InvalidArgument("--etcd-cert and --etcd-key go together");
  const std::string list = client.Text("etcd");
  etcd.tls.enabled = client.Has("etcd-ca") || client.Has("etcd-cert") || Contains(list, "https://");
  for (std::string_view text : Split(list, ',')) {
    text = Trim(text);
    if (const size_t scheme = text.find("://"); scheme != std::string_view::npos)
      text.remove_prefix(scheme + 3);
    if (text.ends_with('/')) text.remove_suffix(1);
    const absl::StatusOr<Address> address = Address::Parse(text);
    RETURN_IF_ERROR(WithContext(address.status(), "--etcd"));
    if (!address->is_loopback() && !etcd.tls.enabled && !client.Has("insecure")) {
      return InvalidArgument(
          "etcd at %s would be reached without TLS; give --etcd-ca, or --insecure", text);
    }
    etcd.addresses.push_back(address->ToString());
  }
  ASSIGN_OR_RETURN(const Milliseconds lease,
                   DurationFlag(client, "lease", std::chrono::seconds(etcd.lease_seconds),
                                std::chrono::seconds(2)));
  etcd.lease_seconds = static_cast<int>(std::min<int64_t>(lease.count() / 1000, 3600));
  return etcd;
}

}  // namespace

std::vector<FlagSpec> StoreFlags() {
  using enum FlagSpec::Takes;
  using enum FlagSpec::Use;
  static const std::vector<FlagSpec> flags = {
      {"--data-dir", "The server's own folder; in a cluster it holds only what can be rebuilt",
       kOne, "DIR", kClient},
      {"--etcd", "Run as part of a cluster, with the catalogue in this etcd", kOne,
       "HOST:PORT[,...]", kClient},
      {"--shared-dir", "The cluster's folder of shards, on a file system that all share", kOne,
       "DIR", kClient},
      {"--etcd-prefix", "What all of purlin's keys start with (default purlin/)", kOne, "PREFIX",
       kClient},
      {"--etcd-ca", "Reach etcd by TLS, and trust this authority", kOne, "FILE", kClient},
      {"--etcd-cert", "The certificate to show etcd", kOne, "FILE", kClient},
      {"--etcd-key", "Its key", kOne, "FILE", kClient},
      {"--lease", "How soon a silent worker's tasks pass to another (default 10s)", kOne,
       "DURATION", kClient},
      {"--insecure", "Allow traffic without TLS beyond loopback", kNothing, "", kClient},
  };
  return flags;
}

absl::StatusOr<StoreOptions> StoreOptionsOf(const Flags& client) {
  StoreOptions options = {.folder = client.Text("data-dir"),
                          .shared_folder = client.Text("shared-dir")};
  if (client.Has("etcd") != client.Has("shared-dir"))
    return InvalidArgument("--etcd and --shared-dir go together");
  if (client.Has("etcd")) {
    ASSIGN_OR_RETURN(options.etcd, EtcdOptionsOf(client));
  } else if (options.folder.empty()) {
    return InvalidArgument("give --data-dir DIR, the folder that holds the stored jobs");
  }
  return options;
}

}  // namespace purlin
