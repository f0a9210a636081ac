// The XML documents of S3's requests and replies. A reply that cannot be read gives Unavailable: it
// may be a proxy's page, and must never pass for an empty listing or a finished upload.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace purlin {

// Such as "NoSuchKey" or "KMS.DisabledException", or empty if the reply is not an error. It also
// finds the first key that DeleteObjects failed on. The rest of an error is never used, since it
// can repeat the keys.
std::string ParseS3ErrorCode(std::string_view xml);

// One page of ListObjectsV2.
struct S3Listing {
  std::vector<std::string> keys;  // and common prefixes, which end with the delimiter
  std::string next_page;          // the continuation token; empty on the last page
};
absl::StatusOr<S3Listing> ParseS3Listing(std::string_view xml);

// Of CreateMultipartUpload.
absl::StatusOr<std::string> ParseS3UploadId(std::string_view xml);
// Whether it is a whole document with this root element.
bool IsS3Document(std::string_view xml, const char* root);

// The bodies of CompleteMultipartUpload and DeleteObjects.
std::string S3PartsDocument(std::span<const std::string> etags);
std::string S3DeleteDocument(std::string_view prefix, std::span<const std::string> names);

}  // namespace purlin
