// The generated messages under the short name `pb`, and helpers for their properties.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proto/shard.pb.h"

namespace purlin {

namespace pb = v1;

// Of one job. It is far above any machine, and keeps a wrong number from filling the memory.
inline constexpr int kMaxRanks = 1 << 20;

using Properties = google::protobuf::RepeatedPtrField<pb::Property>;

// Adds the property, or replaces its value. Text that is not UTF-8 is mended.
void SetProperty(Properties& properties, std::string_view name, std::string_view value);
std::optional<std::string> FindProperty(const Properties& properties, std::string_view name);

}  // namespace purlin
