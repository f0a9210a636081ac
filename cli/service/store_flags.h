// The flags that say where a server keeps things, for `serve`, `backup` and `restore`.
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

struct S3Arguments {
  std::optional<std::string> endpoint;
  std::optional<std::string> region;
  std::optional<std::string> authority;
  std::optional<std::string> keys_file;
};
void BindS3Flags(FlagSet& flags, S3Arguments& given);
// `url` is s3://BUCKET/PREFIX. The keys come from the file if one is given, or else from the
// environment, and from nowhere else.
absl::StatusOr<S3Options> S3OptionsOf(const S3Arguments& given, std::string_view url,
                                      bool insecure);

struct StoreArguments {
  StoreOptions store;
  EtcdOptions etcd;
  std::optional<std::string> etcd_addresses;
  TlsFiles etcd_tls;
  std::optional<std::string> etcd_password_file;
  S3Arguments s3;
  Milliseconds lease = std::chrono::seconds(etcd.lease_seconds);
  bool insecure = false;
};
void BindStoreFlags(FlagSet& flags, StoreArguments& given);
absl::StatusOr<StoreOptions> StoreOptionsOf(const StoreArguments& given);

}  // namespace purlin
