// purlin's own code throws nothing, but an allocation or a library may. Whatever starts a thread or
// answers a request runs its work through CatchExceptions, so that only that work fails.
#pragma once

#include <absl/functional/function_ref.h>

#include "base/status.h"

namespace purlin {

// The status of `work`. A failed allocation becomes ResourceExhausted, and any other exception
// Internal.
absl::Status CatchExceptions(absl::FunctionRef<absl::Status()> work);

}  // namespace purlin
