// A report as text for a terminal or a plain file. Warnings are left to the caller.
#pragma once

#include "gateway/render/output.h"
#include "gateway/render/text.h"
#include "proto/report.h"

namespace purlin {

absl::Status RenderText(const Report& report, const TextOptions& options, const Output::Sink& sink);

}  // namespace purlin
