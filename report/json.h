// The JSON document of a report: every table and row, numbers at full precision.
#pragma once

#include "base/json_writer.h"
#include "report/output.h"
#include "report/report.h"

namespace purlin {

absl::Status RenderJson(const Report& report, const Output::Sink& sink);

void WriteJsonCell(const Cell& cell, JsonWriter& json);

}  // namespace purlin
