// Amazon's Signature Version 4, for S3.
//
// libcurl can sign too, but not in all its releases. From 8.14 to 8.18 it signs a plus in a query
// as a space, and Amazon's continuation tokens have pluses. From 8.21 on it escapes the key's id,
// which some stores let hold an @.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "store/s3/settings.h"

namespace purlin {

// As the signature needs it, which also suits a URL.
std::string S3UriEncoded(std::string_view text, bool keep_slashes);

// A request just as it is sent.
struct S3Message {
  std::string_view method;
  std::string path;                            // encoded
  std::string query;                           // encoded, in order of name, without the "?"
  std::map<std::string, std::string> headers;  // by name in lower case, with "host"
  std::string_view body;
};

// Adds the headers of the time, of the body's hash, of a session's token and of the signature,
// which covers all the others.
void SignS3Message(const S3Keys& keys, std::string_view region, int64_t now_micros,
                   S3Message& message);

}  // namespace purlin
