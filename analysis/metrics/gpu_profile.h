// What is known about a rank's GPU: the figures that formulas read, and where they came from.
//
// Metrics follow sysinfo.csv as it stands, and the verdict follows the model where that contradicts
// the file. Other profilers state fewer figures, and the model supplies the rest.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "analysis/merge/rank.h"
#include "gpu/chips.h"

namespace purlin {

using SystemFields = std::vector<std::pair<std::string, std::string>>;

struct GpuProfile {
  std::string arch;       // "gfx942"; empty if nothing settles it
  std::string name;       // "MI300X", or the best that the files give
  SystemFields system;    // as sysinfo.csv has it, after corrections
  SystemFields settings;  // of profiling_config.yaml
  GpuFigures figures;
  GpuFigures model_figures;  // only those that sysinfo.csv has wrong or lacks
  // The file's compute units are far from its model's, so that either may be wrong.
  bool model_in_doubt = false;
  GpuFigures peaks;        // "HBMBw_empirical_peak" and so on
  std::string peaks_note;  // says where they are from, unless from roofline.csv
  std::vector<std::string> warnings;

  // 0 if it is not known.
  double Figure(const std::string& figure) const;
  // The measured peak of this name, such as "HBMBw", or NaN.
  double Peak(std::string_view peak) const;
  // Both kinds of figure, as formulas name them.
  GpuFigures Variables() const;
  // The model as `system` spells it, or else the architecture.
  std::string NameInFiles() const;
  // Ranks for which this is equal share one set of metrics.
  std::string ModelKey() const;
};

// Reads the values of --specs-correction: "max_sclk:2200,num_xcd:8".
absl::StatusOr<SystemFields> ParseSpecsCorrections(const std::vector<std::string>& texts);

// `arch` is the user's --arch: a model, a gfx name or nothing.
absl::StatusOr<GpuProfile> ProfileGpu(const Rank& rank, std::string_view arch,
                                      const SystemFields& corrections);

}  // namespace purlin
