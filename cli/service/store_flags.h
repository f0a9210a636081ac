// The flags that say where a server keeps things, for `serve` and `restore`.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "commands/flags.h"
#include "store/store.h"

namespace purlin {

// The paths of what Tls holds.
struct TlsFiles {
  std::optional<std::string> authority;
  std::optional<std::string> certificate;
  std::optional<std::string> key;
};
// `prefix` is how their flags begin: "tls" for --tls-cert. TLS is enabled by a certificate.
absl::StatusOr<Tls> ReadTls(const TlsFiles& files, std::string_view prefix);

struct StoreArguments {
  StoreOptions store;
  EtcdOptions etcd;
  std::optional<std::string> etcd_addresses;
  TlsFiles etcd_tls;
  Milliseconds lease = std::chrono::seconds(etcd.lease_seconds);
  bool insecure = false;
};
void BindStoreFlags(FlagSet& flags, StoreArguments& given);
absl::StatusOr<StoreOptions> StoreOptionsOf(const StoreArguments& given);

}  // namespace purlin
