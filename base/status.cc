#include "base/status.h"

#include <system_error>

namespace purlin {

absl::Status SystemError(int error_number, std::string_view context) {
  return {absl::ErrnoToStatusCode(error_number),
          absl::StrFormat("%s: %s", context, std::generic_category().message(error_number))};
}

absl::Status WithContext(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrFormat("%s: %s", context, status.message())};
}

std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

}  // namespace purlin
