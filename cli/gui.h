// `analyze --gui`: the web page for the sources of one command line.
#pragma once

#include "commands/analyze/analyze_flags.h"
#include "commands/invocation.h"

namespace purlin {

// Serves on loopback until it is stopped.
absl::StatusOr<int> ServeGui(const Invocation& invocation, const GuiOptions& options);

}  // namespace purlin
