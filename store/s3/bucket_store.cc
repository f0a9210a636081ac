#include "store/s3/bucket_store.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "base/strings.h"
#include "store/s3/block_cache.h"
#include "store/s3/client.h"
#include "store/s3/download.h"
#include "store/s3/upload.h"
#include "store/s3/xml.h"

namespace purlin {
namespace {

constexpr size_t kMaxKeysPerDeletion = 1000;  // S3's limit

class BucketStore : public FileStore {
 public:
  BucketStore(S3Options options, std::string cache_folder, uint64_t max_cache_bytes)
      : client_(std::move(options)), cache_(std::move(cache_folder), max_cache_bytes) {}

  std::string Describe(const std::string& path) const override {
    return client_.Describe(KeyOf(path));
  }
  std::string PathOnDisk(const std::string& /*path*/) const override { return ""; }

  absl::StatusOr<std::unique_ptr<NewFile>> Create(const std::string& path) override {
    return CreateS3Object(client_, KeyOf(path));
  }

  // One request takes 5 GB, and a record has at most 2.
  absl::Status Replace(const std::string& path, std::string_view bytes) override {
    ASSIGN_OR_RETURN(const S3Reply reply,
                     client_.Send({.method = "PUT", .key = KeyOf(path), .body = bytes}));
    if (!reply.Header("etag").empty()) return absl::OkStatus();
    return client_.Failure(KeyOf(path), "the reply does not confirm the write");
  }

  absl::StatusOr<std::shared_ptr<const ByteSource>> Open(const std::string& path) override {
    return OpenS3Object(client_, cache_, KeyOf(path));
  }

  std::string StampOf(const std::string& path) override {
    return ReadS3Header(client_, KeyOf(path), "etag").value_or("");
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) override {
    std::set<std::string> names;
    RETURN_IF_ERROR(ForEachKey(folder, /*deep=*/false, [&](std::string_view path) {
      names.emplace(path.substr(0, path.find('/')));
    }));
    return std::vector(names.begin(), names.end());
  }

  // A request for every thousand files, where listing each subfolder would take one for every job.
  absl::StatusOr<FileCounts> CountInSubfolders(const std::string& folder,
                                               bool (*wanted)(const std::string&)) override {
    FileCounts counts;
    RETURN_IF_ERROR(ForEachKey(folder, /*deep=*/true, [&](std::string_view path) {
      const std::string subfolder(path.substr(0, path.find('/')));
      if (subfolder != path && !path.ends_with('/') && wanted(subfolder)) ++counts[subfolder];
    }));
    return counts;
  }

  absl::Status Remove(const std::string& folder, std::span<const std::string> names) override {
    const std::string prefix = PrefixOf(folder);
    for (const std::string& name : names) cache_.Drop(prefix + name);
    while (!names.empty()) {
      const size_t count = std::min(names.size(), kMaxKeysPerDeletion);
      const std::string keys = S3DeleteDocument(prefix, names.first(count));
      const S3Request request = {
          .method = "POST", .query = {{"delete", ""}}, .body = keys, .reply_root = "DeleteResult"};
      RETURN_IF_ERROR(client_.Send(request).status());
      names = names.subspan(count);
    }
    return absl::OkStatus();
  }

  absl::Status RemoveFolder(const std::string& folder) override {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, List(folder));
    return Remove(folder, names);
  }

  absl::Status LastFailure() const override { return client_.LastFailure(); }

 private:
  std::string KeyOf(const std::string& path) const { return client_.location().prefix + path; }
  std::string PrefixOf(const std::string& folder) const {
    return KeyOf(folder.empty() ? "" : folder + "/");
  }

  // Gives paths relative to `folder`. Unless `deep`, a subfolder stands for all that is in it.
  absl::Status ForEachKey(const std::string& folder, bool deep,
                          const std::function<void(std::string_view)>& visit) {
    const std::string prefix = PrefixOf(folder);
    S3Request request = {.query = {{"list-type", "2"}, {"prefix", prefix}},
                         .reply_root = "ListBucketResult"};
    if (!deep) request.query["delimiter"] = "/";
    // A page may be short or empty and yet not be the last.
    for (std::set<std::string> tokens;;) {
      ASSIGN_OR_RETURN(const S3Reply reply, client_.Send(request));
      const absl::StatusOr<S3Listing> page = ParseS3Listing(reply.body);
      if (!page.ok()) return client_.Failure(prefix, MessageOf(page.status()));
      for (const std::string_view key : page->keys) {
        if (!key.starts_with(prefix)) return client_.Failure(prefix, "the listing has other keys");
        // Consoles show a folder by an empty object with the folder's own name.
        if (key != prefix) visit(key.substr(prefix.size()));
      }
      if (page->next_page.empty()) return absl::OkStatus();
      if (!tokens.insert(page->next_page).second)
        return client_.Failure(prefix, "the listing repeats a page");
      request.query["continuation-token"] = page->next_page;
    }
  }

  S3Client client_;
  BlockCache cache_;
};

}  // namespace

std::unique_ptr<FileStore> FilesInBucket(S3Options options, std::string cache_folder,
                                         uint64_t max_cache_bytes) {
  return std::make_unique<BucketStore>(std::move(options), std::move(cache_folder),
                                       max_cache_bytes);
}

}  // namespace purlin
