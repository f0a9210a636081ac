// Calibrates a GPU on measured times, and finds the error on models that the fit has not seen.
//
//   ASSIGN_OR_RETURN(const Calibration result, Calibrate(device, measurements, false));
//   const Simulator calibrated(result.device);
//
// The constants of each kind of kernel are fitted to its measurements (fit.h). The fit is then
// repeated without each model in turn, and predicts the model that it left out. The 90th percentile
// of those errors sets the range that the simulator will state.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/simulate/shapes.h"
#include "base/numbers.h"
#include "base/status.h"
#include "gpu/device.h"

namespace purlin {

// Fewer times say too little about a kind of kernel to call it calibrated. It is a judgement.
inline constexpr int kMinRowsOfKind = 3;

struct Measurement {
  SimulatedShape shape;  // valid, and of a type that the GPU has
  double microseconds = 0;
  std::string model;  // what ran; cross-validation leaves out all of a model's rows together
  bool from_trace = false;
  double origami_us = kNullDouble;
};

struct Calibration {
  Device device;  // with the new constants
  // For each measurement: the time by the new constants, and by constants fitted without its
  // model. The second is NaN if there is only one model.
  std::vector<double> fitted_us;
  std::vector<double> held_out_us;
};

// Starts from the constants that `device` has or borrows, so that a few rows change them only as
// far as they can justify. `from_scratch` starts from typical values, and forgets the GPU's own.
absl::StatusOr<Calibration> Calibrate(const Device& device,
                                      std::span<const Measurement> measurements, bool from_scratch);

// "Llama-2-70B" from "bench:repository@commit:file:Llama-2-70B#operator", in letters and digits.
std::string ModelOfSource(std::string_view source);

}  // namespace purlin
