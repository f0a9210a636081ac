// The keyed hash with which workers' notes and requests to S3 are signed.
#pragma once

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <string>
#include <string_view>

namespace purlin {

// 32 bytes, not digits.
inline std::string HmacSha256(std::string_view key, std::string_view text) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(),
       reinterpret_cast<unsigned char*>(hash.data()), nullptr);
  return hash;
}

}  // namespace purlin
