// A column of the table of spans (trace_schema.h) that ties calls to operators. Frozen: stored.
#pragma once

#include <string_view>

namespace purlin::schema {

// PyTorch's number for an operator, which the calls that it makes repeat.
inline constexpr std::string_view kExternalId = "external_id";

}  // namespace purlin::schema
