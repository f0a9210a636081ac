// Making and passing on absl::Status values.
//
//   ASSIGN_OR_RETURN(const uint64_t size, file.Size());
//   if (size == 0) return InvalidArgument("%s is empty", path);
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_format.h>

#include <string>
#include <string_view>
#include <utility>

#define RETURN_IF_ERROR(expression)                                                           \
  do {                                                                                        \
    if (absl::Status purlin_status = (expression); !purlin_status.ok()) return purlin_status; \
  } while (false)

#define PURLIN_PASTE_TOKENS(a, b) a##b
#define PURLIN_PASTE(a, b) PURLIN_PASTE_TOKENS(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define PURLIN_ASSIGN_OR_RETURN(result, target, ...)   \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSIGN_OR_RETURN(target, ...) \
  PURLIN_ASSIGN_OR_RETURN(PURLIN_PASTE(purlin_result_, __LINE__), target, __VA_ARGS__)

namespace purlin {

// The input or the request is wrong, and stays wrong until someone changes it.
template <typename... Args>
absl::Status InvalidArgument(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

template <typename... Args>
absl::Status NotFound(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::NotFoundError(absl::StrFormat(format, args...));
}

// The request is well formed, but the source or the system is not in a state to answer it.
template <typename... Args>
absl::Status FailedPrecondition(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::FailedPreconditionError(absl::StrFormat(format, args...));
}

// Stored bytes are damaged.
template <typename... Args>
absl::Status DataLoss(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::DataLossError(absl::StrFormat(format, args...));
}

// The status of a failed system call: "CONTEXT: No such file or directory".
absl::Status SystemError(int error_number, std::string_view context);

// `status` with "CONTEXT: " before its message. OK stays OK.
absl::Status WithContext(const absl::Status& status, std::string_view context);

std::string MessageOf(const absl::Status& status);

}  // namespace purlin
