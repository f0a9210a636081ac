// The metrics of the queues in which queries wait for their turn.
#pragma once

#include <vector>

#include "base/admission.h"
#include "gateway/metrics.h"

namespace purlin {

std::vector<ExportedMetric> QueueMetrics(const Admission& admission);

}  // namespace purlin
