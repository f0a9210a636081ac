// Users' metric panels in rocprof-compute's YAML, as `--config-dir` takes them. The caller reads
// the files, since a server never opens a path that a client names.

#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "gpu/metrics/catalogue.h"

namespace purlin {

struct PanelFile {
  std::string name;  // Within the folder: "4000_site.yaml" or "gfx942/4000_site.yaml".
  std::string contents;
};

// From a flag's files, whose type this folder cannot name.
template <typename File>
std::vector<PanelFile> PanelFilesOf(std::vector<File> files) {
  std::vector<PanelFile> panels;
  panels.reserve(files.size());
  for (File& file : files) panels.push_back({std::move(file.name), std::move(file.contents)});
  return panels;
}

// Adds each file's block to `catalogue`, in place of any block with the same ID. If some files lie
// in a subfolder named for the architecture, only those are read; otherwise those at the top.
//
// A mistake is an error that names the file and line, and leaves `catalogue` as it was. Returns a
// warning, with file and line, for each counter or variable that is neither known to `catalogue`
// nor among `measured_counters`: its cells will be null.
absl::StatusOr<std::vector<std::string>> AddPanels(
    const std::vector<PanelFile>& files, const MetricOptions& options,
    const std::vector<std::string>& measured_counters, MetricCatalogue& catalogue);

}  // namespace purlin
