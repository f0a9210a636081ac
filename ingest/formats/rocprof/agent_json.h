// A GPU from the JSON object in which rocprofv3 describes an agent, in its JSON and in rocpd.
#pragma once

#include <cstdint>
#include <string_view>

#include "ingest/formats/json_node.h"
#include "proto/messages.h"

namespace purlin {

// `name` and `product`, unless empty, take the place of the object's own.
pb::Gpu GpuOfAgentJson(const JsonNode& agent, int64_t id, std::string_view name = {},
                       std::string_view product = {});

}  // namespace purlin
