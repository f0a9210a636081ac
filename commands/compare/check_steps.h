// What `check` does on this machine before its query.
#pragma once

#include "commands/invocation.h"

namespace purlin {

// With --wait, returns once the job to judge is merged. DeadlineExceeded says why it is not.
absl::Status AwaitCandidate(Invocation& invocation);

}  // namespace purlin
