// The work of an operator whose format states it outright (schema::kWork in shard/trace_schema.h).
#pragma once

#include <optional>
#include <string_view>

#include "analysis/operators/models/work.h"

namespace purlin {

std::optional<OperatorWork> ParseStatedWork(std::string_view text);

}  // namespace purlin
