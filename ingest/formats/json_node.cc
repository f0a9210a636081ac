#include "ingest/formats/json_node.h"

#include <simdjson.h>

#include <bit>
#include <cmath>

#include "base/numbers.h"

namespace purlin {

using simdjson::SUCCESS;
using simdjson::dom::element;

JsonNode::JsonNode(const element& element)
    : element_(std::bit_cast<decltype(element_)>(element)), exists_(true) {}

element JsonNode::Element() const { return std::bit_cast<element>(element_); }

JsonNode JsonNode::operator[](std::string_view key) const {
  element member;
  return exists_ && Element().at_key(key).get(member) == SUCCESS ? JsonNode(member) : JsonNode();
}

void JsonNode::ForEachElement(absl::FunctionRef<void(const JsonNode&)> visit) const {
  simdjson::dom::array array;
  if (!exists_ || Element().get(array) != SUCCESS) return;
  for (const element each : array) visit(JsonNode(each));
}

int64_t JsonNode::Integer() const {
  if (!exists_) return kNullInt;
  if (int64_t value = 0; Element().get(value) == SUCCESS) return value;
  if (uint64_t value = 0; Element().get(value) == SUCCESS) return static_cast<int64_t>(value);
  if (bool value = false; Element().get(value) == SUCCESS) return value ? 1 : 0;
  if (double value = 0; Element().get(value) == SUCCESS) {
    const bool whole = std::abs(value) < 0x1p63 && value == std::floor(value);
    return whole ? static_cast<int64_t>(value) : kNullInt;
  }
  return ParseInt(Text()).value_or(kNullInt);
}

double JsonNode::Number() const {
  if (double value = 0; exists_ && Element().get(value) == SUCCESS) return value;
  return ParseDouble(Text()).value_or(kNullDouble);
}

std::string_view JsonNode::Text() const {
  std::string_view text;
  return exists_ && Element().get(text) == SUCCESS ? text : std::string_view();
}

void ParseJson(std::string_view text, absl::FunctionRef<void(const JsonNode&)> visit) {
  thread_local simdjson::dom::parser parser;
  element root;
  const bool valid = !text.empty() && parser.parse(text.data(), text.size()).get(root) == SUCCESS;
  visit(valid ? JsonNode(root) : JsonNode());
}

}  // namespace purlin
