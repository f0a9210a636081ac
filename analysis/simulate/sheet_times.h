// The simulated time of each row of a sheet of shapes.
//
//   ASSIGN_OR_RETURN(const ShapeSheet sheet, ParseShapeSheet("s.csv", "m,n,k\n64,64,64", "bf16"));
//   ASSIGN_OR_RETURN(const SheetTimes times, SimulateSheet(sheet, {.device = mi355x}));
//   if (times.rows[0]) std::cout << times.rows[0]->estimate.timing.microseconds;
//
// A row runs on the GPU of the options, else on the one that it names, else on an MI300X. A row
// whose GPU is unknown, or whose type the GPU or the model lacks, gets no time and a warning.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/simulate/shape_sheet.h"
#include "analysis/simulate/simulator.h"

namespace purlin {

// Asks what a larger, faster or wider GPU would do. Its peak rates follow the figure that changes.
struct HardwareChanges {
  std::optional<int64_t> compute_units;
  std::optional<double> clock_mhz;
  std::optional<double> bandwidth_gbps;
};

struct SheetTimesOptions {
  std::optional<Device> device;
  HardwareChanges changes;
};

struct ShapeTime {
  std::string gpu;
  Estimate estimate;
  double tflops = 0;
  double tbps = 0;
};

struct SheetTimes {
  std::vector<std::optional<ShapeTime>> rows;  // one for each of the sheet's
  std::vector<std::string> warnings;           // with the sheet's own
};

absl::StatusOr<SheetTimes> SimulateSheet(const ShapeSheet& sheet, const SheetTimesOptions& options);

}  // namespace purlin
