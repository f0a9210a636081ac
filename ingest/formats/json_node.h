// Looks values up in parsed JSON whose layout may differ from what is expected: whatever is absent
// or of another type is null.
//
//   const JsonNode record(value.dom());
//   const int64_t x = record["dispatch_info"]["grid_size"]["x"].Integer();
#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace simdjson::dom {
class element;
}

namespace purlin {

// Valid as long as the element that it was made from.
class JsonNode {
 public:
  JsonNode() = default;
  explicit JsonNode(const simdjson::dom::element& element);

  bool exists() const { return exists_; }
  JsonNode operator[](std::string_view key) const;
  void ForEachElement(absl::FunctionRef<void(const JsonNode&)> visit) const;

  // These also read a number in quotes. An unsigned integer keeps its bits; a boolean is 1 or 0.
  int64_t Integer() const;  // or kNullInt
  double Number() const;    // or kNullDouble
  std::string_view Text() const;

 private:
  simdjson::dom::element Element() const;

  std::array<uintptr_t, 2> element_ = {};  // its bytes, so that this header needs no simdjson
  bool exists_ = false;
};

// Calls `visit` once: with a node that does not exist if `text` is not JSON. Calls must not nest.
void ParseJson(std::string_view text, absl::FunctionRef<void(const JsonNode&)> visit);

}  // namespace purlin
