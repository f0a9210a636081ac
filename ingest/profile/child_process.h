// Runs another program and waits for it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/status.h"

namespace purlin {

struct ChildOptions {
  enum class Output {
    kShown,
    kShownAsErrors,  // leaves standard output to a report
    kKept,           // nothing is shown, and the child gets no input
  };
  Output output = Output::kShown;
};

struct ChildResult {
  int status = 0;
  int signal = 0;            // that ended it
  bool interrupted = false;  // this process was asked to stop meanwhile
  std::string text;          // the start of its standard error, and with kKept of its output

  bool ok() const { return status == 0 && signal == 0 && !interrupted; }
};

// SIGTERM and SIGHUP are passed on, and Ctrl-C reaches the child from the terminal. Either way the
// child is waited for, so that a profiler can finish its files.
absl::StatusOr<ChildResult> RunChild(std::span<const std::string> command,
                                     const ChildOptions& options);

// As posix_spawn takes arguments and variables, with a null at the end.
std::vector<char*> WordPointers(std::span<const std::string> words);

// The path of the executable that a shell would run for `name`; empty if there is none.
std::string FindProgram(const std::string& name);

}  // namespace purlin
