// Sends a spool entry to a server.
#pragma once

#include "ingest/agent/spool.h"
#include "proto/push_api.h"

namespace purlin {

// Whether the server would say the same of this data however often it was sent.
bool IsRefusal(const absl::Status& status);

// OK means that the server has all of it for good. It may be repeated, after any failure. A refusal
// of one rank is returned only when the others have been delivered.
absl::Status SendSpooled(PushApi& server, const SpooledCapture& spooled);

}  // namespace purlin
