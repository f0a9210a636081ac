// A GPU from what rocprofv3 says of an agent, whether in CSV, JSON or a database.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "ingest/formats/json_node.h"
#include "proto/messages.h"

namespace purlin {

// `figure` gives the number under a name such as "cu_count", or 0 if there is none.
pb::Gpu GpuOfAgent(int64_t id, std::string_view gfx, std::string_view product,
                   const std::function<int64_t(std::string_view)>& figure);

// From the agent's JSON object, which a database holds too. `gfx` and `product`, unless empty, take
// the place of the object's own.
pb::Gpu GpuOfAgentJson(const JsonNode& agent, int64_t id, std::string_view gfx = {},
                       std::string_view product = {});

}  // namespace purlin
