// Delivers a report as --output-format and --output-name ask, and its warnings to standard error.
#pragma once

#include <functional>
#include <string>

#include "cli/invocation.h"
#include "gateway/render/output.h"
#include "proto/report.h"

namespace purlin {

absl::Status PrintReport(const Report& report, const Invocation& invocation);

// Writes a file whole or not at all: what `render` gives its sink takes the name only at the end.
absl::Status WriteOutputFile(const std::string& path,
                             const std::function<absl::Status(const Output::Sink&)>& render);

}  // namespace purlin
