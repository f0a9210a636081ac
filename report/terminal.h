// A report as text for a terminal or a plain file. Warnings are left to the caller.
#pragma once

#include "report/output.h"
#include "report/report.h"
#include "report/text.h"

namespace purlin {

absl::Status RenderText(const Report& report, const TextOptions& options, const Output::Sink& sink);

}  // namespace purlin
