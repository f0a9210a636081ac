// Requests to one S3 bucket, signed, and repeated while their failure may pass.
//
// Every failure is Unavailable, even a refusal of the keys or a missing bucket. Somebody can mend
// those, and meanwhile no job may fail and no file may count as damaged.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "store/s3/settings.h"

namespace purlin {

struct S3Request {
  const char* method = "GET";
  std::string key;  // with the prefix; empty for the bucket itself
  std::map<std::string, std::string> query;
  std::map<std::string, std::string> headers;  // by name in lower case
  std::string_view body;
  // If set, a reply of 200 is a failure unless it is a whole XML document with this root. S3 sends
  // the status of a long request before it knows the outcome.
  const char* reply_root = nullptr;
  // Error codes that are an answer, which the caller handles.
  std::vector<std::string_view> expected_errors;
  // The request fails after this long without a byte. By judgement: S3 answers within a second.
  std::chrono::seconds max_silence{20};
};

struct S3Reply {
  // Empty if there is none. The name is in lower case.
  std::string Header(const std::string& name) const;

  int status = 0;
  std::string error;  // one of the request's `expected_errors`, or empty
  std::map<std::string, std::string> headers;
  std::string body;
};

// Any thread may call it.
class S3Client {
 public:
  explicit S3Client(S3Options options);

  // Every request must be safe to repeat, since a reply may be lost.
  absl::StatusOr<S3Reply> Send(const S3Request& request);
  // That of the latest request, or of a recent write: a full bucket still answers reads.
  absl::Status LastFailure() const;

  const S3Location& location() const { return options_.location; }
  // s3://BUCKET/KEY
  std::string Describe(std::string_view key) const;
  // Unavailable, with the bucket and the endpoint in its message.
  absl::Status Failure(std::string_view key, std::string_view problem) const;

 private:
  using Clock = std::chrono::steady_clock;
  // A libcurl handle, which keeps its connection open.
  using Connection = std::unique_ptr<void, void (*)(void*)>;

  S3Keys CurrentKeys();
  Connection TakeConnection();
  // One attempt. It fails only if no whole reply came.
  absl::StatusOr<S3Reply> Exchange(const S3Request& request);

  const S3Options options_;

  mutable std::mutex mutex_;  // guards all below
  std::vector<Connection> idle_;
  S3Keys keys_;
  Clock::time_point keys_read_at_;
  absl::Status last_failure_;
  absl::Status refused_write_;
  Clock::time_point write_refused_at_;
  // While the store gives no replies at all, one request at a time tries it, once. The others fail
  // at once until `next_try_`, or each would hold its thread until it timed out.
  bool unreachable_ = false;
  Clock::time_point next_try_;
};

}  // namespace purlin
