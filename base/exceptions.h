// An allocation or a library may throw, and so does UnwindIfCancelled (cancellation.h). Whatever
// starts a thread or answers a request runs its work through CatchExceptions, so that only that
// work fails.
#pragma once

#include <absl/functional/function_ref.h>

#include "base/status.h"

namespace purlin {

struct QueryStopped {
  absl::Status reason;
};

// The status of `work`. A failed allocation becomes ResourceExhausted, and any other exception
// Internal.
absl::Status CatchExceptions(absl::FunctionRef<absl::Status()> work);

}  // namespace purlin
