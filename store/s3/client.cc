#include "store/s3/client.h"

#include <absl/strings/escaping.h>
#include <curl/curl.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <new>
#include <thread>
#include <utility>

#include "base/retry.h"
#include "base/strings.h"
#include "base/times.h"
#include "store/s3/signature.h"
#include "store/s3/xml.h"

namespace purlin {
namespace {

// Outlasts throttling and a restart behind a load balancer. Agents, `push` and merges try again by
// themselves after that, and a person's query should not hang. A judgement, as are the next three.
constexpr std::chrono::seconds kS3Patience(10);
constexpr std::chrono::seconds kPauseWhileUnreachable(1);
constexpr long kConnectSeconds = 10;  // NOLINT(google-runtime-int): libcurl's type
constexpr size_t kMaxIdleConnections = 64;
constexpr std::chrono::seconds kLifeOfReadKeys(1);
// Whoever was refused tries again sooner. It is too short for a single refusal to fire the alert.
constexpr std::chrono::minutes kLifeOfRefusedWrite(2);
// Above a block, and above a listing of 1,000 keys of 1,024 escaped bytes. It stops a server that
// ignores the range from filling the memory with a whole shard.
constexpr size_t kMaxReplyBytes = 16 << 20;

// It only guards against damage on the way, so it may be used where FIPS rules forbid MD5.
std::string Md5InBase64(std::string_view body) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  size_t size = 0;
  EVP_Q_digest(nullptr, "MD5", "-fips", body.data(), body.size(), hash.data(), &size);
  return absl::Base64Escape(std::string(hash.begin(), hash.begin() + size));
}

bool HasBody(const S3Request& request) { return request.method[0] == 'P'; }  // PUT or POST

// The bucket is in the path, which needs no name in the DNS or in a certificate.
S3Message MessageFor(const S3Options& options, const S3Request& request) {
  S3Message message = {.method = request.method,
                       .path = "/" + options.location.bucket,
                       .headers = request.headers,
                       .body = request.body};
  if (!request.key.empty()) StrAppend(&message.path, "/", S3UriEncoded(request.key, true));
  for (const auto& [name, value] : request.query)
    StrAppend(&message.query, message.query.empty() ? "" : "&", name, "=",
              S3UriEncoded(value, false));
  message.headers["host"] = options.endpoint.host;
  if (HasBody(request)) {
    message.headers["content-type"] = "application/octet-stream";
    // Deletions need it, and so does every write to a bucket that locks its objects.
    // Where OpenSSL has no MD5 at all, other writes still work.
    if (std::string md5 = Md5InBase64(request.body); !md5.empty())
      message.headers["content-md5"] = std::move(md5);
  }
  return message;
}

using HeaderList = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

HeaderList HeadersOf(const S3Message& message) {
  HeaderList list(nullptr, curl_slist_free_all);
  for (const auto& [name, value] : message.headers) {
    curl_slist* const head = curl_slist_append(list.get(), StrCat(name, ": ", value).c_str());
    if (head == nullptr) throw std::bad_alloc();
    if (list == nullptr) list.reset(head);
  }
  return list;
}

// No exception may pass through libcurl. Taking too few bytes ends the transfer.
size_t TakeReplyBytes(char* bytes, size_t /*one*/, size_t size, void* target) {
  std::string& text = *static_cast<std::string*>(target);
  if (text.size() + size > kMaxReplyBytes) return 0;
  try {
    text.append(bytes, size);
  } catch (const std::bad_alloc&) {
    return 0;
  }
  return size;
}

std::map<std::string, std::string> ParseReplyHeaders(std::string_view head) {
  std::map<std::string, std::string> headers;
  for (const std::string_view line : Split(head, '\n')) {
    if (const size_t colon = line.find(':'); colon != std::string_view::npos)
      headers[Lower(line.substr(0, colon))] = Trim(line.substr(colon + 1));
  }
  return headers;
}

bool IsSuccess(const S3Reply& reply) { return reply.status / 100 == 2 || reply.status == 304; }

// The reply's error code; empty if it reports success.
std::string ErrorOfReply(const S3Request& request, const S3Reply& reply) {
  if (IsSuccess(reply) && request.reply_root == nullptr) return "";
  if (std::string code = ParseS3ErrorCode(reply.body); !code.empty()) return code;
  const bool whole = IsSuccess(reply) && IsS3Document(reply.body, request.reply_root);
  return whole ? "" : "without an S3 document";
}

// Throttling is 503 SlowDown at Amazon and 429 elsewhere. 507 is a full store.
bool IsWorthRepeating(const S3Reply& reply) {
  // These come with a status of 400 or 409. The last three mean a body that was damaged on the way.
  constexpr std::array<std::string_view, 6> kPassing = {
      "RequestTimeout", "ConditionalRequestConflict", "OperationAborted",
      "BadDigest",      "XAmzContentSHA256Mismatch",  "IncompleteBody"};
  if (reply.status >= 500) return reply.status != 501 && reply.status != 507;
  return (IsSuccess(reply) && reply.error != "AccessDenied") || reply.status == 408 ||
         reply.status == 429 || Contains(reply.error, "Throttl") ||
         std::ranges::count(kPassing, reply.error) > 0;
}

std::string AdviceOn(const S3Reply& reply) {
  const std::string& code = reply.error;
  if (code == "NoSuchBucket") return "; make the bucket, or correct its name";
  // Reads expect it. The store has taken the bucket in the path of a listing for a key.
  if (code == "NoSuchKey") return "; --s3-endpoint must not have the bucket's name in it";
  if (code == "RequestTimeTooSkewed") return "; set this machine's clock";
  if (code == "ExpiredToken" || code == "TokenRefreshRequired" || code.starts_with("InvalidToken"))
    return "; renew the keys";
  if (code == "InvalidObjectState") return "; the object has been archived, so restore it";
  if (code.starts_with("KMS.")) return "; check the key that encrypts the bucket";
  if (reply.status == 507 || Contains(code, "QuotaExceeded"))
    return "; the bucket is full, so remove jobs or give it more room";
  if (reply.status / 100 == 3 || code == "AuthorizationHeaderMalformed") {
    const std::string region = reply.Header("x-amz-bucket-region");
    return StrCat("; --s3-endpoint and --s3-region must be those of the bucket's region",
                  IsS3Region(region) ? ", " + region : "");
  }
  if (reply.status == 403) return "; check the keys, and what the bucket allows them";
  return "";
}

}  // namespace

std::string S3Reply::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

S3Client::S3Client(S3Options options) : options_(std::move(options)), keys_(options_.keys) {
  static std::once_flag once;
  std::call_once(once, [] { curl_global_init(CURL_GLOBAL_DEFAULT); });
}

std::string S3Client::Describe(std::string_view key) const {
  return StrCat("s3://", options_.location.bucket, key.empty() ? "" : "/", key);
}

absl::Status S3Client::Failure(std::string_view key, std::string_view problem) const {
  return absl::UnavailableError(
      StrCat(Describe(key), " at ", options_.endpoint.url, ": ", problem));
}

absl::Status S3Client::LastFailure() const {
  const std::lock_guard lock(mutex_);
  const bool recent = Clock::now() - write_refused_at_ < kLifeOfRefusedWrite;
  return last_failure_.ok() && recent ? refused_write_ : last_failure_;
}

S3Keys S3Client::CurrentKeys() {
  const std::lock_guard lock(mutex_);
  if (options_.keys_file && Clock::now() - keys_read_at_ > kLifeOfReadKeys) {
    // The file may be half written. If it stays wrong, the store says when the old keys expire.
    keys_ = S3Keys::FromFile(*options_.keys_file).value_or(keys_);
    keys_read_at_ = Clock::now();
  }
  return keys_;
}

S3Client::Connection S3Client::TakeConnection() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return {curl_easy_init(), curl_easy_cleanup};
  Connection connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

absl::StatusOr<S3Reply> S3Client::Exchange(const S3Request& request) {
  using Long = long;  // NOLINT(google-runtime-int): libcurl's type
  S3Message message = MessageFor(options_, request);
  SignS3Message(CurrentKeys(), options_.region, NowMicros(), message);
  const HeaderList headers = HeadersOf(message);
  const std::string url =
      StrCat(options_.endpoint.url, message.path, message.query.empty() ? "" : "?", message.query);
  S3Reply reply;
  std::string head;
  Connection connection = TakeConnection();
  if (connection == nullptr) throw std::bad_alloc();
  CURL* const curl = connection.get();
  CURLcode result = CURLE_OK;
  const auto set = [&](CURLoption option, auto value) {
    if (result == CURLE_OK) result = curl_easy_setopt(curl, option, value);
  };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_CUSTOMREQUEST, request.method);
  set(CURLOPT_HTTPHEADER, headers.get());
  if (HasBody(request)) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  if (!options_.authority.empty()) {
    std::string pem = options_.authority;
    curl_blob authority = {pem.data(), pem.size(), CURL_BLOB_COPY};
    set(CURLOPT_CAINFO_BLOB, &authority);
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  // A proxy's loopback is not this machine's.
  if (options_.endpoint.is_loopback) set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, Long{1});
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, Long{1});
  set(CURLOPT_LOW_SPEED_TIME, static_cast<Long>(request.max_silence.count()));
  set(CURLOPT_WRITEFUNCTION, &TakeReplyBytes);
  set(CURLOPT_WRITEDATA, &reply.body);
  set(CURLOPT_HEADERFUNCTION, &TakeReplyBytes);
  set(CURLOPT_HEADERDATA, &head);
  if (result == CURLE_OK) result = curl_easy_perform(curl);
  if (result != CURLE_OK) {
    const char* advice = result == CURLE_PEER_FAILED_VERIFICATION ? "; see --s3-ca" : "";
    return Failure(request.key, StrCat(curl_easy_strerror(result), advice));
  }
  Long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_reset(curl);
  reply.status = static_cast<int>(status);
  reply.headers = ParseReplyHeaders(head);
  reply.error = ErrorOfReply(request, reply);
  const std::lock_guard lock(mutex_);
  if (idle_.size() < kMaxIdleConnections) idle_.push_back(std::move(connection));
  return reply;
}

absl::StatusOr<S3Reply> S3Client::Send(const S3Request& request) {
  {
    const std::lock_guard lock(mutex_);
    if (unreachable_ && Clock::now() < next_try_) return last_failure_;
    next_try_ = Clock::now() + std::chrono::seconds(kConnectSeconds);
  }
  const bool writes = std::string_view(request.method) == "PUT";
  Backoff backoff(std::chrono::milliseconds(50), std::chrono::seconds(2));
  for (auto deadline = Clock::time_point::max();; std::this_thread::sleep_for(backoff.Next())) {
    absl::StatusOr<S3Reply> reply = Exchange(request);
    deadline = std::min(deadline, Clock::now() + kS3Patience);
    const std::lock_guard lock(mutex_);
    if (reply.ok()) {
      unreachable_ = false;
      if (reply->error.empty() || std::ranges::count(request.expected_errors, reply->error) > 0) {
        last_failure_ = absl::OkStatus();
        if (writes) refused_write_ = absl::OkStatus();
        return reply;
      }
      if (IsWorthRepeating(*reply) && Clock::now() < deadline) continue;
      last_failure_ =
          Failure(request.key, StrCat(request.method, " was answered with ", reply->status, " ",
                                      reply->error, AdviceOn(*reply)));
      if (writes) {
        refused_write_ = last_failure_;
        write_refused_at_ = Clock::now();
      }
      return last_failure_;
    }
    if (!unreachable_ && Clock::now() < deadline) continue;
    unreachable_ = true;
    next_try_ = Clock::now() + kPauseWhileUnreachable;
    last_failure_ = reply.status();
    return last_failure_;
  }
}

}  // namespace purlin
