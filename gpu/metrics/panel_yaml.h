// Users' metric panels in rocprof-compute's YAML, as `--config-dir` takes them. The caller reads
// the files, since a server never opens a path that a client names.

#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "base/named_text.h"
#include "gpu/metrics/catalogue.h"

namespace purlin {

// Files are named within their folder: "4000_site.yaml" or "gfx942/4000_site.yaml".
// Adds each file's block to `catalogue`, in place of any block with the same ID. If some files lie
// in a subfolder named for the architecture, only those are read; otherwise those at the top.
//
// A mistake is an error that names the file and line, and leaves `catalogue` as it was. Returns a
// warning, with file and line, for each counter or variable that is neither known to `catalogue`
// nor among `measured_counters`: its cells will be null.
absl::StatusOr<std::vector<std::string>> AddPanels(
    const std::vector<NamedText>& files, const MetricOptions& options,
    const std::vector<std::string>& measured_counters, MetricCatalogue& catalogue);

}  // namespace purlin
