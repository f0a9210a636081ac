// What the name of a kernel or copy tells about how the GPU did its work.
#pragma once

#include <initializer_list>
#include <string_view>

#include "gpu/device.h"

namespace purlin {

// The type of a matrix kernel's operands. 16-bit types, and names that give none, are kFp16.
Precision TypeInName(std::string_view kernel);

// False for a copy that stays in one GPU's memory.
bool CopyLeavesTheGpu(std::string_view name);

bool Mentions(std::string_view name, std::initializer_list<std::string_view> parts);

}  // namespace purlin
