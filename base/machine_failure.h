// Failures of the machine, such as a full disk, an I/O error or too many open files. They may pass,
// so no caller may take one for damage to a file and carry on.
#pragma once

#include "base/status.h"

namespace purlin {

// Of a status from SystemError, which gives EIO as Unknown and ESTALE as Aborted.
inline bool IsMachineFailure(const absl::Status& status) {
  return absl::IsResourceExhausted(status) || absl::IsUnknown(status) || absl::IsAborted(status) ||
         absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
}

// OK stays OK.
inline absl::Status AsMachineFailure(const absl::Status& status) {
  return status.ok() ? status : absl::ResourceExhaustedError(status.message());
}

}  // namespace purlin
