#include "cli/service/store_flags.h"

#include "base/address.h"
#include "base/strings.h"
#include "commands/client/connect.h"

namespace purlin {
namespace {

absl::StatusOr<EtcdOptions> EtcdOptionsOf(const StoreArguments& given, std::string_view list) {
  EtcdOptions etcd = given.etcd;
  ASSIGN_OR_RETURN(etcd.tls, ReadTls(given.etcd_tls, "etcd"));
  if (given.etcd_tls.authority || Contains(list, "https://")) etcd.tls.enabled = true;
  for (std::string_view text : Split(list, ',')) {
    text = Trim(text);
    if (const size_t scheme = text.find("://"); scheme != std::string_view::npos)
      text.remove_prefix(scheme + 3);
    if (text.ends_with('/')) text.remove_suffix(1);
    const absl::StatusOr<Address> address = Address::Parse(text);
    RETURN_IF_ERROR(WithContext(address.status(), "--etcd"));
    if (!address->is_loopback() && !etcd.tls.enabled && !given.insecure) {
      return InvalidArgument(
          "etcd at %s would be reached without TLS; give --etcd-ca, or --insecure", text);
    }
    etcd.addresses.push_back(address->ToString());
  }
  etcd.lease_seconds = static_cast<int>(std::min<int64_t>(given.lease.count() / 1000, 3600));
  return etcd;
}

}  // namespace

absl::StatusOr<Tls> ReadTls(const TlsFiles& files, std::string_view prefix) {
  if (files.certificate.has_value() != files.key.has_value())
    return InvalidArgument("--%s-cert and --%s-key go together", prefix, prefix);
  const auto read = [](const auto& path) { return path ? ReadPem(*path) : std::string(); };
  Tls tls = {.enabled = files.certificate.has_value()};
  ASSIGN_OR_RETURN(tls.certificate, read(files.certificate));
  ASSIGN_OR_RETURN(tls.key, read(files.key));
  ASSIGN_OR_RETURN(tls.authority, read(files.authority));
  return tls;
}

void BindStoreFlags(FlagSet& flags, StoreArguments& given) {
  flags.Add("--data-dir", given.store.folder, "DIR",
            "The server's own folder; in a cluster it holds only what can be rebuilt");
  flags.Add("--etcd", given.etcd_addresses, "HOST:PORT[,...]",
            "Run as part of a cluster, with the catalogue in this etcd");
  flags.Add("--shared-dir", given.store.shared_folder, "DIR",
            "The cluster's folder of shards, on a file system that all share");
  flags.Add("--etcd-prefix", given.etcd.prefix, "PREFIX",
            "What all of purlin's keys start with (default purlin/)");
  flags.Add("--etcd-ca", given.etcd_tls.authority, "FILE",
            "Reach etcd by TLS, and trust this authority");
  flags.Add("--etcd-cert", given.etcd_tls.certificate, "FILE", "The certificate to show etcd");
  flags.Add("--etcd-key", given.etcd_tls.key, "FILE", "Its key");
  flags
      .Add("--lease", given.lease, "DURATION",
           "How soon a silent worker's tasks pass to another (default 10s)")
      .Range(2000);
  flags.Add("--insecure", given.insecure, "Allow traffic without TLS beyond loopback");
}

absl::StatusOr<StoreOptions> StoreOptionsOf(const StoreArguments& given) {
  StoreOptions options = given.store;
  if (given.etcd_addresses.has_value() == options.shared_folder.empty())
    return InvalidArgument("--etcd and --shared-dir go together");
  if (given.etcd_addresses) {
    ASSIGN_OR_RETURN(options.etcd, EtcdOptionsOf(given, *given.etcd_addresses));
  } else if (options.folder.empty()) {
    return InvalidArgument("give --data-dir DIR, the folder that holds the stored jobs");
  }
  return options;
}

}  // namespace purlin
