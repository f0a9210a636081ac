#include "store/s3/settings.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <vector>

#include "base/address.h"
#include "base/byte_stream.h"
#include "base/file_descriptor.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace purlin {
namespace {

constexpr std::string_view kS3Scheme = "s3://";
// A key has at most 1,024 bytes, and purlin's own paths take under 150 of them.
constexpr size_t kMaxPrefixBytes = 800;
constexpr size_t kMaxKeysFileBytes = 1 << 20;
constexpr const char* kKeyIdName = "AWS_ACCESS_KEY_ID";
constexpr const char* kSecretName = "AWS_SECRET_ACCESS_KEY";
constexpr const char* kSessionTokenName = "AWS_SESSION_TOKEN";

using KeyValues = std::map<std::string, std::string>;

bool HasControlCharacter(std::string_view text) {
  return std::ranges::any_of(text, [](char c) { return absl::ascii_iscntrl(c); });
}

absl::StatusOr<S3Keys> KeysOf(KeyValues values) {
  for (const char* name : {kKeyIdName, kSecretName}) {
    if (values[name].empty()) return InvalidArgument("%s is not set", name);
  }
  // They go into headers.
  for (const char* name : {kKeyIdName, kSecretName, kSessionTokenName}) {
    if (HasControlCharacter(values[name]))
      return InvalidArgument("%s has a control character", name);
  }
  return S3Keys{values[kKeyIdName], values[kSecretName], values[kSessionTokenName]};
}

// Without its quotes, and without a comment after it.
std::string_view ValueOfKeyLine(std::string_view value) {
  value = Trim(value);
  if (value.starts_with('"') || value.starts_with('\'')) {
    if (const size_t end = value.find(value[0], 1); end != std::string_view::npos)
      return value.substr(1, end - 1);
  }
  for (const char* comment : {" #", "\t#", " ;", "\t;"})
    value = value.substr(0, value.find(comment));
  return Trim(value);
}

// s3.REGION.amazonaws.com, s3.dualstack.REGION.amazonaws.com, NAME.s3.REGION.vpce.amazonaws.com,
// and the older s3-REGION.amazonaws.com
std::string RegionInHost(std::string_view host) {
  if (!host.ends_with(".amazonaws.com") && !host.ends_with(".amazonaws.com.cn")) return "";
  const std::vector<std::string_view> labels = Split(host, '.');
  auto label = std::ranges::find_if(labels, [](auto each) { return each.starts_with("s3"); });
  if (label == labels.end()) return "";
  std::string_view old_form = *label;
  for (const std::string_view start : {"s3-", "fips-"}) {
    if (old_form.starts_with(start)) old_form.remove_prefix(start.size());
  }
  if (old_form.find('-') == 2) return std::string(old_form);
  if (*++label == "dualstack") ++label;
  return *label == "amazonaws" ? "" : std::string(*label);
}

}  // namespace

bool S3Location::IsMeant(std::string_view text) {
  return EqualsIgnoringCase(text.substr(0, kS3Scheme.size()), kS3Scheme);
}

absl::StatusOr<S3Location> S3Location::Parse(std::string_view text) {
  if (!IsMeant(text)) return InvalidArgument("a bucket is written s3://BUCKET/PREFIX");
  text.remove_prefix(kS3Scheme.size());
  const std::string_view bucket = text.substr(0, text.find('/'));
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || Contains("._-", {&c, 1}); };
  if (bucket.empty() || !absl::ascii_isalnum(bucket[0]) || !std::ranges::all_of(bucket, allowed)) {
    return InvalidArgument(
        "a bucket is written s3://BUCKET/PREFIX, and its name has only letters, digits, dots and "
        "hyphens");
  }
  S3Location location = {.bucket = std::string(bucket)};
  for (const std::string_view part : Split(text.substr(bucket.size()), '/')) {
    if (part == "." || part == ".." || HasControlCharacter(part) || !IsValidUtf8(part))
      return InvalidArgument("a bucket's prefix is plain UTF-8 text, without . or .. as a folder");
    if (!part.empty()) StrAppend(&location.prefix, part, "/");
  }
  if (location.prefix.size() > kMaxPrefixBytes)
    return InvalidArgument("a bucket's prefix has at most %d bytes", kMaxPrefixBytes);
  return location;
}

absl::StatusOr<S3Endpoint> S3Endpoint::Parse(std::string_view text) {
  S3Endpoint endpoint = {.url = Lower(Trim(text))};
  while (endpoint.url.ends_with('/')) endpoint.url.pop_back();
  endpoint.uses_tls = endpoint.url.starts_with("https://");
  const absl::Status malformed = InvalidArgument(
      "an endpoint is written https://HOST[:PORT] or http://HOST[:PORT], with no user or path");
  if (!endpoint.uses_tls && !endpoint.url.starts_with("http://")) return malformed;
  const std::string host = endpoint.url.substr(endpoint.url.find('/') + 2);
  absl::StatusOr<Address> address = Address::Parse(host);
  if (!address.ok()) address = Address::Parse(host + ":0");
  if (!address.ok()) return malformed;
  // Amazon's libraries leave it out, and proxies drop it from the header that has been signed.
  endpoint.host =
      host.ends_with(endpoint.uses_tls ? ":443" : ":80") ? host.substr(0, host.rfind(':')) : host;
  endpoint.is_loopback = address->is_loopback();
  endpoint.region = RegionInHost(address->host);
  return endpoint;
}

bool IsS3Region(std::string_view text) {
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  return !text.empty() && std::ranges::all_of(text, allowed);
}

absl::StatusOr<S3Keys> S3Keys::Parse(std::string_view text) {
  ASSIGN_OR_RETURN(const std::string decoded, DecodeText(text));
  std::map<std::string, KeyValues> profiles;
  std::string profile = "default";
  int number = 0;
  for (std::string_view line : Split(decoded, Contains(decoded, "\n") ? '\n' : '\r')) {
    ++number;
    line = Trim(line);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[') && line.ends_with(']')) {
      profile = Lower(Trim(line.substr(1, line.size() - 2)));
      continue;
    }
    if (line.starts_with("export ")) line.remove_prefix(line.find(' '));
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos)
      return InvalidArgument("line %d is not of the form NAME=VALUE", number);
    profiles[profile][Upper(Trim(line.substr(0, equals)))] =
        ValueOfKeyLine(line.substr(equals + 1));
  }
  if (profiles.size() == 1) return KeysOf(profiles.begin()->second);
  if (profiles.size() > 1 && !profiles.contains("default"))
    return InvalidArgument("it has several profiles, and none is called default");
  return KeysOf(profiles["default"]);
}

absl::StatusOr<S3Keys> S3Keys::FromFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadWholeFile(path, kMaxKeysFileBytes));
  absl::StatusOr<S3Keys> keys = Parse(text);
  RETURN_IF_ERROR(WithContext(keys.status(), path));
  return keys;
}

absl::StatusOr<S3Keys> S3Keys::FromEnvironment() {
  KeyValues values;
  for (const char* name : {kKeyIdName, kSecretName, kSessionTokenName}) {
    // A Kubernetes Secret that was made from a file often ends with a newline.
    if (const char* value = std::getenv(name)) values[name] = Trim(value);
  }
  return KeysOf(std::move(values));
}

}  // namespace purlin
