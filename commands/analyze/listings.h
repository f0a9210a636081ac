// Lists of blocks and metrics, without values.
#pragma once

#include "proto/query.h"
#include "report/report.h"

namespace purlin {

// --list-metrics ARCH and --list-blocks ARCH, with --config-dir and --block.
absl::StatusOr<Report> ListCatalogue(const Flags& flags);

// --list-available-metrics: the metrics of an analysis, and which of them have a value.
absl::StatusOr<Report> ListMetricsOf(const Report& analysis);

}  // namespace purlin
