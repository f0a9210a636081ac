#include "gateway/http/failure.h"

#include "base/json_writer.h"

namespace purlin {
namespace {

int HttpStatusOf(const absl::Status& status) {
  using enum absl::StatusCode;
  static const std::map<absl::StatusCode, int> statuses = {
      {kInvalidArgument, 400},  {kOutOfRange, 400},         {kUnauthenticated, 401},
      {kPermissionDenied, 403}, {kNotFound, 404},           {kUnimplemented, 405},
      {kAlreadyExists, 409},    {kFailedPrecondition, 422}, {kResourceExhausted, 429},
      {kUnavailable, 503},      {kDeadlineExceeded, 504}};
  const auto found = statuses.find(status.code());
  return found == statuses.end() ? 500 : found->second;
}

}  // namespace

HttpResponse FailureResponse(const absl::Status& status) {
  HttpResponse response = {HttpStatusOf(status), "application/json"};
  JsonWriter(response.body).StartObject().Key("error").Text(MessageOf(status)).EndObject();
  response.body += '\n';
  if (response.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (response.status == 429 || response.status == 503)
    response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace purlin
