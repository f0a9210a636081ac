// Labels for programs. A label's value may hold a comma, so a list for people cannot be split
// again.
#pragma once

#include <string>

#include "base/json_writer.h"
#include "proto/messages.h"

namespace purlin {

// {"rocm":"7.1","series":"nightly"}
inline std::string LabelsAsJson(const Properties& labels) {
  std::string text;
  JsonWriter json(text, JsonWriter::Spacing::kNone);
  json.StartObject();
  for (const pb::Property& label : labels) json.Key(label.name()).Text(label.value());
  json.EndObject();
  return text;
}

}  // namespace purlin
