// Where renderers write: text gathered into large pieces, so that a streamed table is never whole.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"

namespace purlin {

class Output {
 public:
  using Sink = std::function<absl::Status(std::string_view)>;
  explicit Output(Sink sink) : sink_(std::move(sink)) {}

  std::string& text() { return text_; }

  // Call between rows. False once the sink has failed.
  bool Pause() { return text_.size() < (64 << 10) ? status_.ok() : Flush().ok(); }

  absl::Status Flush() {
    if (status_.ok() && !text_.empty()) status_ = sink_(text_);
    text_.clear();
    return status_;
  }

 private:
  Sink sink_;
  std::string text_;
  absl::Status status_;
};

}  // namespace purlin
