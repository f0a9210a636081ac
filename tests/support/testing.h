// What most tests need: status checks, a temporary folder, and the reference material.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"

#define ASSERT_OK(expression) ASSERT_EQ(::purlin::StatusOf(expression), absl::OkStatus())
#define EXPECT_OK(expression) EXPECT_EQ(::purlin::StatusOf(expression), absl::OkStatus())

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define PURLIN_ASSERT_OK_AND_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                           \
  ASSERT_OK(result);                                     \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSERT_OK_AND_ASSIGN(target, ...) \
  PURLIN_ASSERT_OK_AND_ASSIGN(PURLIN_PASTE(purlin_result_, __LINE__), target, __VA_ARGS__)

#define SKIP_WITHOUT_SHARED()           \
  if (::purlin::SharedPath("").empty()) \
  GTEST_SKIP() << "the reference material in ../shared is absent"

namespace purlin {

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// EXPECT_THAT(Parse("x"), FailsWith("line 1"));
MATCHER_P(FailsWith, part, "") {
  *result_listener << StatusOf(arg);
  return !StatusOf(arg).ok() && MessageOf(StatusOf(arg)).find(part) != std::string::npos;
}

// The path of a file in ../shared, or empty if that folder is absent. Tests run in the project's
// root.
std::string SharedPath(std::string_view relative);

// Removed with all it holds.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  ~TempFolder();

  const std::string& path() const { return path_; }
  // Makes any folders on the way, and returns the file's path.
  std::string Write(std::string_view relative, std::string_view contents) const;

 private:
  std::string path_;
};

}  // namespace purlin
