#include "store/s3/xml.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "base/strings.h"

namespace purlin {
namespace {

// The longest of Amazon's has about 50.
constexpr size_t kMaxErrorCodeBytes = 80;

// Null unless the document is well formed and has that root.
pugi::xml_node LoadRoot(pugi::xml_document& document, std::string_view xml, const char* root) {
  const bool loaded =
      document.load_buffer(xml.data(), xml.size(), pugi::parse_default, pugi::encoding_utf8);
  return loaded ? document.child(root) : pugi::xml_node();
}

std::string TextOfDocument(const pugi::xml_document& document) {
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return text.str();
}

}  // namespace

std::string ParseS3ErrorCode(std::string_view xml) {
  pugi::xml_document document;
  pugi::xml_node error = LoadRoot(document, xml, "Error");
  if (error.empty()) error = document.child("DeleteResult").child("Error");
  if (error.empty()) return "";
  const std::string_view code = error.child_value("Code");
  const bool plain =
      std::ranges::all_of(code, [](char c) { return absl::ascii_isalnum(c) || c == '.'; });
  return plain && !code.empty() && code.size() <= kMaxErrorCodeBytes ? std::string(code) : "Error";
}

absl::StatusOr<S3Listing> ParseS3Listing(std::string_view xml) {
  pugi::xml_document document;
  const pugi::xml_node root = LoadRoot(document, xml, "ListBucketResult");
  const std::string_view truncated = root.child_value("IsTruncated");
  S3Listing listing;
  if (truncated == "true") listing.next_page = root.child_value("NextContinuationToken");
  for (const pugi::xml_node each : root.children("Contents"))
    listing.keys.emplace_back(each.child_value("Key"));
  for (const pugi::xml_node each : root.children("CommonPrefixes"))
    listing.keys.emplace_back(each.child_value("Prefix"));
  if ((truncated != "false" && listing.next_page.empty()) ||
      std::ranges::any_of(listing.keys, &std::string::empty)) {
    return absl::UnavailableError("the reply is not a listing of S3's version 2");
  }
  return listing;
}

absl::StatusOr<std::string> ParseS3UploadId(std::string_view xml) {
  pugi::xml_document document;
  std::string id = LoadRoot(document, xml, "InitiateMultipartUploadResult").child_value("UploadId");
  if (id.empty()) return absl::UnavailableError("the reply names no upload");
  return id;
}

bool IsS3Document(std::string_view xml, const char* root) {
  pugi::xml_document document;
  return !LoadRoot(document, xml, root).empty();
}

std::string S3PartsDocument(std::span<const std::string> etags) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("CompleteMultipartUpload");
  int number = 0;
  for (const std::string& etag : etags) {
    pugi::xml_node part = root.append_child("Part");
    part.append_child("PartNumber").text() = ++number;
    part.append_child("ETag").text() = etag.c_str();
  }
  return TextOfDocument(document);
}

std::string S3DeleteDocument(std::string_view prefix, std::span<const std::string> names) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("Delete");
  root.append_child("Quiet").text() = true;
  for (const std::string& name : names)
    root.append_child("Object").append_child("Key").text() = StrCat(prefix, name).c_str();
  return TextOfDocument(document);
}

}  // namespace purlin
