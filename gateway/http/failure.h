// How an error goes out over HTTP.
#pragma once

#include "gateway/http/server.h"

namespace purlin {

// With {"error": MESSAGE}, and Retry-After if trying again may help.
HttpResponse FailureResponse(const absl::Status& status);

}  // namespace purlin
