// A program that runs as the user of another process, and inside its container if it has one.
//
// It is meant to outlive its caller: it has a session of its own, and prints to a file in memory,
// since a write to the pipe of a dead reader would end it.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/file_descriptor.h"
#include "ingest/attach/attach_target.h"

namespace purlin {

class UserProcess {
 public:
  // `command` starts with an absolute path. It gets no variables but `variables`, and does not
  // start unless the user can write to `folder`, if there is one.
  static absl::StatusOr<UserProcess> Start(const AttachTarget& like,
                                           std::span<const std::string> command,
                                           std::span<const std::string> variables,
                                           const std::string& folder);

  // Its wait status, once it has ended. This waits for a moment at most.
  std::optional<int> Poll() const;
  void Signal(int number) const;
  // Ends it and what it has started. One that the kernel holds up is not waited for.
  void Kill() const;
  // The start of what it has printed so far.
  std::string Output() const;

 private:
  pid_t pid_ = 0;
  FileDescriptor output_;
};

}  // namespace purlin
