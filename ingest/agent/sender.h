// Sends a spool entry to a server.
#pragma once

#include <string>

#include "ingest/agent/spool.h"
#include "proto/push_api.h"

namespace purlin {

// Whether the server would say the same of this data however often it was sent.
bool IsRefusal(const absl::Status& status);

// Gives the job's name, once the server has all of it for good. It may be repeated, after any
// failure. A refusal of one rank is returned only when the others have been delivered.
absl::StatusOr<std::string> SendSpooled(PushApi& server, const SpooledCapture& spooled);

}  // namespace purlin
