// Roofline Extractor's columns, shared by the tables per kernel and per dispatch.
#pragma once

#include <span>
#include <string>

#include "analysis/roofline/figures.h"
#include "analysis/roofline/plan.h"
#include "report/row_writer.h"

namespace purlin {

void WriteCounters(const Figures& figures, std::span<const std::string> names, RowWriter& row);
// The counters, and TOTAL_SALU to TOTAL_VALU_OTHER.
void WriteOperations(const Figures& figures, const RooflinePlan& plan, RowWriter& row);
// AI_LDS_TOT to LDS_ALPHA.
void WriteRoofs(const Figures& figures, const Roofline& roofline, const GpuModel& model,
                const RooflinePlan& plan, RowWriter& row);

// "HBM_BW (MI300X)".
std::string LimiterLabel(const Roof& roof, const GpuModel& model);

}  // namespace purlin
