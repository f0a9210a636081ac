// From hardware counters to the operations and bytes of a launch.
//
// With the counters of a summary, for a shape's mean launch:
//
//   ASSIGN_OR_RETURN(const CounterRecipe recipe, CounterRecipe::For(counter_names, gpu.model));
//   if (const auto work = recipe.MeanWork(shape.counter_sums(), shape.counter_launches())) {
//     const Roofline roofline = RooflineOf(*work, gpu.model);  // gpu/roofline.h
//     const double percent = roofline.curved.PercentReached(*work, mean_ns);
//   }
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/members.h"
#include "gpu/roofline.h"

namespace purlin {

// Every counter that some recipe may use, in order of name.
std::span<const std::string> RooflineCounterNames();

// The four profiler passes that collect a roofline's counters on this architecture; none if it has
// no roofline.
std::vector<std::vector<std::string>> RooflinePasses(std::string_view gfx);

class CounterRecipe {
 public:
  // `names` are the counters that were collected; an empty one holds a place. Values are later
  // given in the same order. The error lists what is missing.
  static absl::StatusOr<CounterRecipe> For(std::span<const std::string> names,
                                           const GpuModel& model);

  // Empty if a counter that the recipe uses is NaN.
  std::optional<LaunchWork> WorkOf(std::span<const double> values) const;
  // The same from sums over launches, and how many launches each sum covers.
  std::optional<LaunchWork> MeanWork(std::span<const double> sums,
                                     std::span<const int64_t> launches) const;

  bool Measures(OperationClass kind) const { return !operations_[kind].empty(); }
  bool MeasuresAtomics() const { return !atomics_.empty(); }

 private:
  struct Term {
    size_t counter;
    double factor;
  };
  using Sum = std::vector<Term>;
  class Builder;

  PURLIN_MEMBERS(used_, operations_, scalar_, bytes_, atomics_, uncounted_matrix_);
  std::vector<size_t> used_;
  std::array<Sum, kOperationClasses> operations_;
  Sum scalar_;
  std::array<Sum, kMemoryLevels> bytes_;
  Sum atomics_;
  // Matrix work of the types whose instructions were not counted.
  Sum uncounted_matrix_;
};

}  // namespace purlin
