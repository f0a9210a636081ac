// Fits a model's constants to measured times: Levenberg-Marquardt on the logarithms of both, with a
// loss that a few wild rows cannot steer, and a pull towards the starting constants.
#pragma once

#include <span>
#include <vector>

#include "analysis/simulate/model.h"
#include "analysis/simulate/shapes.h"

namespace purlin {

struct FitRow {
  SimulatedShape shape;
  double microseconds = 0;
  double weight = 1;
};

// The rows are of one kind of kernel. Only the constants listed in `free` move.
Constants FitConstants(std::span<const FitRow> rows, const Machine& machine, const Constants& start,
                       std::span<const size_t> free);

}  // namespace purlin
