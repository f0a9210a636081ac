// What the reader of a user's GPU file (device.h) shares with that of the catalogue.
#pragma once

#include <string_view>

#include "gpu/device.h"

namespace purlin {

// The rate called "vector_fp32" or "matrix_bf16"; a type without a prefix is a matrix type. Null
// for a type that purlin has no model of.
Rate* RateNamed(std::string_view spec, Device& device);

}  // namespace purlin
