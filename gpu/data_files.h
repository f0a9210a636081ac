// The files below gpu/data, built into the binary.
#pragma once

#include <span>

#include "base/embedded_file.h"

namespace purlin {

// In order of name.
std::span<const EmbeddedFile> GpuDataFiles();

}  // namespace purlin
