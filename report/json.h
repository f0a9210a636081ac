// The JSON document of a report: every table and row, numbers at full precision.
#pragma once

#include <string>
#include <string_view>

#include "report/output.h"
#include "report/report.h"

namespace purlin {

absl::Status RenderJson(const Report& report, const Output::Sink& sink);

// With its quotes. Safe inside an HTML script element too.
void AppendJsonString(std::string_view text, std::string& out);
void AppendJsonCell(const Cell& cell, std::string& out);

}  // namespace purlin
