#include "proto/messages.h"

#include <algorithm>

#include "base/utf8.h"

namespace purlin {

void SetProperty(Properties& properties, std::string_view name, std::string_view value) {
  const auto found = std::ranges::find(properties, name, &pb::Property::name);
  pb::Property& property = found != properties.end() ? *found : *properties.Add();
  property.set_name(ToValidUtf8(name));
  property.set_value(ToValidUtf8(value));
}

std::optional<std::string> FindProperty(const Properties& properties, std::string_view name) {
  for (const pb::Property& property : properties) {
    if (property.name() == name) return property.value();
  }
  return std::nullopt;
}

}  // namespace purlin
