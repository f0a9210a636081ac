#include "store/s3/upload.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/exceptions.h"
#include "base/random_id.h"
#include "base/strings.h"
#include "store/s3/download.h"
#include "store/s3/xml.h"

namespace purlin {
namespace {

// S3 takes up to 10,000 parts of at least 5 MiB. These make 78 GiB, and a shard has at most 64.
constexpr size_t kS3PartBytes = 8 << 20;
constexpr size_t kMaxS3Parts = 10'000;
// S3's documents say that joining the parts can take several minutes.
constexpr std::chrono::minutes kMaxSilenceWhileJoining(10);
constexpr const char* kUploadMarkHeader = "x-amz-meta-purlin-upload";

class S3Upload : public NewFile {
 public:
  S3Upload(S3Client& client, std::string key) : client_(client), key_(std::move(key)) {}
  S3Upload(const S3Upload&) = delete;

  // What this cannot delete is left to the bucket's lifecycle rule.
  ~S3Upload() override {
    if (upload_id_.empty()) return;
    CatchExceptions([this] {
      return client_
          .Send({.method = "DELETE",
                 .key = key_,
                 .query = {{"uploadId", upload_id_}},
                 .expected_errors = {"NoSuchUpload"}})
          .status();
    }).IgnoreError();
  }

  absl::Status Append(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (part_.size() == kS3PartBytes) RETURN_IF_ERROR(SendPart());
      const size_t size = std::min(bytes.size(), kS3PartBytes - part_.size());
      part_.append(bytes.substr(0, size));
      bytes.remove_prefix(size);
    }
    return absl::OkStatus();
  }

  absl::Status SyncAndClose() override {
    if (upload_id_.empty()) {
      return Finish({.method = "PUT",
                     .key = key_,
                     .headers = {{"if-none-match", "*"}, {kUploadMarkHeader, mark_}},
                     .body = part_,
                     .expected_errors = {"PreconditionFailed"}});
    }
    RETURN_IF_ERROR(SendPart());
    const std::string parts = S3PartsDocument(etags_);
    RETURN_IF_ERROR(Finish(
        {.method = "POST",
         .key = key_,
         .query = {{"uploadId", upload_id_}},
         .headers = {{"if-none-match", "*"}},
         .body = parts,
         .reply_root = "CompleteMultipartUploadResult",
         // After a conflict S3 wants all parts again, which only the sender can give.
         .expected_errors = {"PreconditionFailed", "NoSuchUpload", "ConditionalRequestConflict"},
         .max_silence = kMaxSilenceWhileJoining}));
    upload_id_.clear();
    return absl::OkStatus();
  }

 private:
  absl::Status SendPart() {
    if (etags_.size() == kMaxS3Parts)
      return InvalidArgument("%s is too large for a bucket", client_.Describe(key_));
    if (upload_id_.empty()) {
      ASSIGN_OR_RETURN(const S3Reply begun,
                       client_.Send({.method = "POST",
                                     .key = key_,
                                     .query = {{"uploads", ""}},
                                     .headers = {{kUploadMarkHeader, mark_}},
                                     .reply_root = "InitiateMultipartUploadResult"}));
      ASSIGN_OR_RETURN(upload_id_, ParseS3UploadId(begun.body));
    }
    const S3Request request = {
        .method = "PUT",
        .key = key_,
        .query = {{"partNumber", StrCat(etags_.size() + 1)}, {"uploadId", upload_id_}},
        .body = part_};
    ASSIGN_OR_RETURN(const S3Reply reply, client_.Send(request));
    etags_.push_back(reply.Header("etag"));
    part_.clear();
    return absl::OkStatus();
  }

  absl::StatusOr<bool> IsStored() {
    ASSIGN_OR_RETURN(const std::string mark, ReadS3Header(client_, key_, kUploadMarkHeader));
    return mark == mark_;
  }

  absl::Status Finish(const S3Request& request) {
    const absl::StatusOr<S3Reply> sent = client_.Send(request);
    // Ceph answers a repeated request to join the parts with an internal error.
    if (!sent.ok() && !upload_id_.empty() && IsStored().value_or(false)) return absl::OkStatus();
    RETURN_IF_ERROR(sent.status());
    const S3Reply& reply = *sent;
    // Every store gives an object's ETag, in a header or in the document. A proxy's page does not.
    if (reply.error.empty() && (request.reply_root != nullptr || !reply.Header("etag").empty()))
      return absl::OkStatus();
    ASSIGN_OR_RETURN(const bool stored, IsStored());
    if (stored) return absl::OkStatus();
    if (reply.error == "PreconditionFailed")
      return absl::AlreadyExistsError(client_.Describe(key_) + " exists already");
    return client_.Failure(key_, Trim("the upload was not completed " + reply.error));
  }

  S3Client& client_;
  const std::string key_;
  const std::string mark_ = RandomId();
  std::string part_;       // not sent yet
  std::string upload_id_;  // while parts are in the store and not joined
  std::vector<std::string> etags_;
};

}  // namespace

std::unique_ptr<NewFile> CreateS3Object(S3Client& client, std::string key) {
  return std::make_unique<S3Upload>(client, std::move(key));
}

}  // namespace purlin
