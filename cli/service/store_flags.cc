#include "cli/service/store_flags.h"

#include <cstdlib>

#include "base/address.h"
#include "base/environment.h"
#include "base/strings.h"
#include "base/text_file.h"
#include "commands/client/connect.h"

namespace purlin {
namespace {

// Any text of one line, unlike a token. No message may show it.
absl::StatusOr<std::string> ReadPasswordFile(const std::string& path) {
  ASSIGN_OR_RETURN(std::string password, ReadTextFile(path, 4096));
  password.resize(password.find_last_not_of('\n') + 1);
  if (password.empty() || Contains(password, "\n"))
    return InvalidArgument("%s must hold etcd's password, on one line", path);
  return password;
}

absl::Status SetEtcdUser(const StoreArguments& given, EtcdOptions& etcd) {
  if (etcd.user.empty()) etcd.user = EnvironmentValue("PURLIN_ETCD_USER");
  // etcdctl takes USER:PASSWORD, and here that would reach the log.
  if (Contains(etcd.user, ":"))
    return InvalidArgument("give etcd's user alone, and its password in --etcd-password-file");
  if (given.etcd_password_file) {
    etcd.password = [path = *given.etcd_password_file] { return ReadPasswordFile(path); };
    RETURN_IF_ERROR(etcd.password().status());
  } else if (std::string password = EnvironmentValue("PURLIN_ETCD_PASSWORD"); !password.empty()) {
    etcd.password = [password = std::move(password)] { return password; };
  }
  if (etcd.user.empty() == (etcd.password == nullptr)) return absl::OkStatus();
  return InvalidArgument(
      "etcd's user (--etcd-user or PURLIN_ETCD_USER) and its password (--etcd-password-file or "
      "PURLIN_ETCD_PASSWORD) go together");
}

absl::StatusOr<EtcdOptions> EtcdOptionsOf(const StoreArguments& given, std::string_view list) {
  EtcdOptions etcd = given.etcd;
  RETURN_IF_ERROR(SetEtcdUser(given, etcd));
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

absl::StatusOr<std::string> S3RegionOf(const S3Arguments& given, const S3Endpoint& endpoint) {
  std::string region = given.region.value_or(endpoint.region);
  for (const char* name : {"AWS_REGION", "AWS_DEFAULT_REGION"}) {
    if (region.empty()) region = EnvironmentValue(name);
  }
  // Stores without regions expect this one.
  if (region.empty()) return "us-east-1";
  if (IsS3Region(region)) return region;
  return InvalidArgument("--s3-region: a region is written like eu-west-1, not '%s'", region);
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

void BindS3Flags(FlagSet& flags, S3Arguments& given) {
  flags.Add("--s3-endpoint", given.endpoint, "URL",
            "Where s3:// buckets are, such as https://s3.eu-west-1.amazonaws.com");
  flags.Add("--s3-region", given.region, "REGION",
            "Their region (default: that in the endpoint or in AWS_REGION, or else us-east-1)");
  flags.Add("--s3-ca", given.authority, "FILE",
            "The authority of the endpoint's certificate (default: the system's)");
  flags.Add("--s3-keys-file", given.keys_file, "FILE",
            "Sets AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (default: the environment does)");
}

absl::StatusOr<S3Options> S3OptionsOf(const S3Arguments& given, std::string_view url,
                                      bool insecure) {
  S3Options options = {.keys_file = given.keys_file};
  ASSIGN_OR_RETURN(options.location, S3Location::Parse(url));
  if (!given.endpoint)
    return InvalidArgument("%s needs --s3-endpoint URL, such as https://s3.eu-west-1.amazonaws.com",
                           url);
  const absl::StatusOr<S3Endpoint> endpoint = S3Endpoint::Parse(*given.endpoint);
  RETURN_IF_ERROR(WithContext(endpoint.status(), "--s3-endpoint"));
  if (!endpoint->uses_tls && !endpoint->is_loopback && !insecure) {
    return InvalidArgument(
        "the bucket at %s would be reached without TLS; use https://, or give --insecure",
        endpoint->url);
  }
  options.endpoint = *endpoint;
  ASSIGN_OR_RETURN(options.region, S3RegionOf(given, *endpoint));
  if (given.authority) {
    ASSIGN_OR_RETURN(options.authority, ReadPem(*given.authority));
  }
  if (given.keys_file) {
    ASSIGN_OR_RETURN(options.keys, S3Keys::FromFile(*given.keys_file));
    return options;
  }
  const absl::StatusOr<S3Keys> keys = S3Keys::FromEnvironment();
  RETURN_IF_ERROR(WithContext(keys.status(),
                              StrCat(url, " needs keys in the environment or in --s3-keys-file")));
  options.keys = *keys;
  return options;
}

void BindStoreFlags(FlagSet& flags, StoreArguments& given) {
  flags.Add("--data-dir", given.store.folder, "DIR",
            "The server's own folder; in a cluster it holds only what can be rebuilt");
  flags.Add("--etcd", given.etcd_addresses, "HOST:PORT[,...]",
            "Run as part of a cluster, with the catalogue in this etcd");
  flags.Add("--shared-dir", given.store.shared_folder, "DIR",
            "The cluster's shards: a folder that all servers mount, or s3://BUCKET/PREFIX");
  BindS3Flags(flags, given.s3);
  flags.Add("--etcd-prefix", given.etcd.prefix, "PREFIX",
            "What all of purlin's keys start with (default purlin/)");
  flags.Add("--etcd-ca", given.etcd_tls.authority, "FILE",
            "Reach etcd by TLS, and trust this authority");
  flags.Add("--etcd-cert", given.etcd_tls.certificate, "FILE", "The certificate to show etcd");
  flags.Add("--etcd-key", given.etcd_tls.key, "FILE", "Its key");
  flags.Add("--etcd-user", given.etcd.user, "NAME",
            "The user to be in etcd (default: PURLIN_ETCD_USER, or none)");
  flags.Add("--etcd-password-file", given.etcd_password_file, "FILE",
            "Its password (default: PURLIN_ETCD_PASSWORD)");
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
  if (S3Location::IsMeant(options.folder))
    return InvalidArgument(
        "--data-dir is a local folder; give a bucket as --shared-dir, with --etcd");
  if (S3Location::IsMeant(options.shared_folder)) {
    ASSIGN_OR_RETURN(options.bucket, S3OptionsOf(given.s3, options.shared_folder, given.insecure));
  }
  if (given.etcd_addresses) {
    ASSIGN_OR_RETURN(options.etcd, EtcdOptionsOf(given, *given.etcd_addresses));
  } else if (options.folder.empty()) {
    return InvalidArgument("give --data-dir DIR, the folder that holds the stored jobs");
  }
  return options;
}

}  // namespace purlin
