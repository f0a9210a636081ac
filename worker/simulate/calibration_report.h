// `simulate --calibrate` and `--cross-validate`: measured times in, errors and GPU files out.
#pragma once

#include <span>

#include "proto/query.h"
#include "proto/report.h"
#include "proto/workload.h"
#include "worker/simulate/shape_sheet.h"

namespace purlin {

// Has the table `errors`, and with --calibrate also `constants` and the hidden `gpu_files`.
absl::StatusOr<Report> CalibrationReport(std::span<const ShapeSheet> sheets,
                                         const Workload& workload, const Flags& flags);

}  // namespace purlin
