// `simulate --calibrate` and `--cross-validate`: measured times in, errors and GPU files out.
#pragma once

#include <span>

#include "analysis/simulate/shape_sheet.h"
#include "proto/query.h"
#include "report/report.h"
#include "shard/workload.h"

namespace purlin {

// Has the table `errors`, and with --calibrate also `constants` and the hidden `gpu_files`.
absl::StatusOr<Report> CalibrationReport(std::span<const ShapeSheet> sheets,
                                         const Workload& workload, const Flags& flags);

}  // namespace purlin
