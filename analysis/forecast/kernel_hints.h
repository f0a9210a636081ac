// What a kernel's name tells about its work, for kernels without shapes or counters.
#pragma once

#include <optional>
#include <string_view>

#include "analysis/forecast/work.h"
#include "gpu/device.h"

namespace purlin {

// For a class of gpu/kernel_classes.h, or the sheet of a modelled operator.
WorkKind KindOfClass(std::string_view name);

struct KernelHint {
  WorkKind kind = WorkKind::kOther;
  // Empty for a kernel that is taken to wait for memory, as most do.
  std::optional<Precision> matrix_type;
};

KernelHint HintOfKernel(std::string_view name);

}  // namespace purlin
