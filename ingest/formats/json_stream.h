// Reads chosen parts of a JSON document of any size in flat memory. Arrays are cut into batches of
// whole elements for simdjson. An element that is not valid JSON is mended or left out, and costs
// no other.
//
//   const JsonTarget targets[] = {
//       {"runs[].events[]", [&](const JsonValue& event) { event.dom()["name"]... }},
//       {"runs[].metadata", [&](const JsonValue& metadata) { ... }},
//       {.path = "runs[]", .on_end = [&] { ... }}};
//   RETURN_IF_ERROR(StreamJson(*stream, targets, *shard.info().mutable_skips()));
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "base/byte_stream.h"
#include "shard/skips.h"

namespace simdjson::dom {
class element;  // NOLINT(readability-identifier-naming)
}

namespace purlin {

// Valid only during the call that it is passed to.
class JsonValue {
 public:
  virtual ~JsonValue() = default;
  virtual const simdjson::dom::element& dom() const = 0;
  // Slower: the value as it was written, for numbers that a double cannot hold.
  virtual std::string_view Text() const = 0;
};

struct JsonTarget {
  // Keys joined by '.', with "[]" for every element of an array: "a.b[]", or "[]" at the top. A
  // value that is not an array's element is held whole.
  std::string_view path;
  std::function<void(const JsonValue&)> visit;
  // Instead of `visit`, on a path that leads to other targets: called after each such value.
  std::function<void()> on_end;
  // Saves parsing the elements of an array that `visit` would ignore. It gives the length of the
  // object that the text starts with, if that is valid and unused, and else 0. It is asked on any
  // thread, and not about every element.
  size_t (*length_of_unused)(std::string_view text) = nullptr;
};

// Calls the targets in the order of the document, one at a time, and passes over all else.
// Damage is counted in `skips`. A file that is cut short keeps what came before the cut.
absl::Status StreamJson(ByteStream& stream, std::span<const JsonTarget> targets, Skips& skips);

}  // namespace purlin
