#include "store/s3/signature.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <openssl/sha.h>

#include "base/strings.h"
#include "base/times.h"
#include "store/hmac.h"

namespace purlin {
namespace {

constexpr const char* kSigningMethod = "AWS4-HMAC-SHA256";

std::string Sha256InHex(std::string_view bytes) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(hash.data()));
  return absl::BytesToHexString(hash);
}

}  // namespace

std::string S3UriEncoded(std::string_view text, bool keep_slashes) {
  std::string encoded;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || Contains("-._~", {&c, 1}) || (keep_slashes && c == '/')) {
      encoded += c;
    } else {
      absl::StrAppendFormat(&encoded, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

void SignS3Message(const S3Keys& keys, std::string_view region, int64_t now_micros,
                   S3Message& message) {
  std::string time = FormatMoment(now_micros);
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  const std::string body_hash = Sha256InHex(message.body);
  message.headers["x-amz-date"] = time;
  message.headers["x-amz-content-sha256"] = body_hash;
  if (!keys.session_token.empty()) message.headers["x-amz-security-token"] = keys.session_token;

  std::string canonical = StrCat(message.method, "\n", message.path, "\n", message.query, "\n");
  std::string names;
  for (const auto& [name, value] : message.headers) {
    StrAppend(&canonical, name, ":", value, "\n");
    StrAppend(&names, names.empty() ? "" : ";", name);
  }
  StrAppend(&canonical, "\n", names, "\n", body_hash);

  const std::string scope = StrCat(time.substr(0, 8), "/", region, "/s3/aws4_request");
  std::string key = "AWS4" + keys.secret;
  for (const std::string_view part : Split(scope, '/')) key = HmacSha256(key, part);
  const std::string signature = HmacSha256(
      key, StrCat(kSigningMethod, "\n", time, "\n", scope, "\n", Sha256InHex(canonical)));
  message.headers["authorization"] =
      StrCat(kSigningMethod, " Credential=", keys.id, "/", scope, ", SignedHeaders=", names,
             ", Signature=", absl::BytesToHexString(signature));
}

}  // namespace purlin
