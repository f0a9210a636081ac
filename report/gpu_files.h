// The GPU files of a calibration. They travel in a hidden table, since only the client writes
// files.
#pragma once

#include <span>
#include <vector>

#include "base/named_text.h"
#include "report/report.h"

namespace purlin {

// Each text is named after its GPU.
void AddGpuFilesTable(std::span<const NamedText> gpus, Report& report);

// The same texts, each named GPU.calibrated.json. Empty if the report has none.
std::vector<NamedText> RenderGpuFiles(const Report& report);

}  // namespace purlin
