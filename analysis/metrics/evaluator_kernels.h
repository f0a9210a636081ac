// The evaluator's inner loops. Sums run in a fixed number of lanes, so that the processor's vector
// width never changes a digit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/members.h"
#include "gpu/metrics/formula.h"

namespace purlin {

// Applies a launch-by-launch operator. `out` overlaps no operand; unused operands may be null.
void ApplyOperator(FormulaOp op, const double* a, const double* b, const double* c,
                   std::span<double> out);

size_t CountMeasured(std::span<const double> values);

// The state of one reducer, other than a quantile, for one group of launches. It skips NaN.
class Reduction {
 public:
  // `weight` scales sums and means only.
  void Add(FormulaOp reducer, std::span<const double> values, double weight);
  void Merge(FormulaOp reducer, const Reduction& other);
  double Result(FormulaOp reducer) const;

  // Of the values that a sum or mean has taken.
  int64_t count() const { return count_; }
  double weighted_count() const { return weighted_count_; }

 private:
  void AddToDeviation(std::span<const double> values);
  void MergeDeviation(double mean, double squares, int64_t count);

  PURLIN_MEMBERS(value_, squares_, weighted_count_, count_);
  double value_ = 0;    // the sum, the extreme, or for a deviation the mean
  double squares_ = 0;  // of the distances from the mean
  double weighted_count_ = 0;
  int64_t count_ = 0;
};

}  // namespace purlin
