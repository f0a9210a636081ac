// What the commands that list and change what a server holds have in common.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "commands/invocation.h"
#include "proto/server_api.h"

namespace purlin {

// "jobs show NAME" is a verb and its words.
class Verb {
 public:
  explicit Verb(const Invocation& invocation) : words_(invocation.words) {
    if (words_.empty()) return;
    name_ = words_[0];
    words_ = words_.subspan(1);
  }

  bool Is(std::string_view name, size_t min_words, size_t max_words = SIZE_MAX) const {
    return name_ == name && words_.size() >= min_words && words_.size() <= max_words;
  }
  std::span<const std::string> words() const { return words_; }

 private:
  std::string_view name_ = "list";
  std::span<const std::string> words_;
};

// People write a name as they do a source, too.
inline std::string WithoutPrefix(std::string_view prefix, const std::string& name) {
  return name.substr(name.starts_with(prefix) ? prefix.size() : 0);
}

// Prints one of the server's listings, or with a `name` that entry alone.
absl::StatusOr<int> PrintListing(ServerApi& server, std::string command,
                                 const Invocation& invocation, const std::string& name = "");

// Passes a failure on, or else prints `note`.
absl::StatusOr<int> NoteIfDone(const absl::Status& status, const std::string& note,
                               const Invocation& invocation);

}  // namespace purlin
