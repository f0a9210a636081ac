// Which bucket to use, where it is, and with which keys.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace purlin {

// s3://BUCKET/PREFIX
struct S3Location {
  // Whether the text is meant as one, rather than as the path of a folder.
  static bool IsMeant(std::string_view text);
  static absl::StatusOr<S3Location> Parse(std::string_view text);

  std::string bucket;
  std::string prefix;  // empty, or ends with a slash
};

struct S3Endpoint {
  // From http[s]://HOST[:PORT]. Errors do not repeat the text, which may hold a password.
  static absl::StatusOr<S3Endpoint> Parse(std::string_view text);

  std::string url;   // without a final slash
  std::string host;  // with the port, unless that is the scheme's own
  bool uses_tls = false;
  bool is_loopback = false;
  std::string region;  // if the host is one of Amazon's that names it
};

// Whether it is written like eu-west-1. Other stores than Amazon's name their regions freely.
bool IsS3Region(std::string_view text);

// No message may hold any of these.
struct S3Keys {
  // From lines of NAME=VALUE with the names of the environment variables, in any letter case. That
  // covers a shell's file and Amazon's `credentials`, of which it takes the only or default
  // profile.
  static absl::StatusOr<S3Keys> Parse(std::string_view text);
  static absl::StatusOr<S3Keys> FromFile(const std::string& path);
  // AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN.
  static absl::StatusOr<S3Keys> FromEnvironment();

  std::string id;
  std::string secret;
  std::string session_token;  // only of temporary keys
};

struct S3Options {
  S3Location location;
  S3Endpoint endpoint;
  std::string region;
  std::string authority;  // PEM; if empty, the system's are trusted
  S3Keys keys;
  std::optional<std::string> keys_file;  // read again and again, since temporary keys expire
};

}  // namespace purlin
