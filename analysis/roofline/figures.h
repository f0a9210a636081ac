// The numbers of a launch that Roofline Extractor lists per dispatch and averages per kernel, as
// one flat array, so that they are averaged alike. NaN is "not measured".
#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/merge/rank.h"
#include "base/members.h"
#include "gpu/roofline_counters.h"

namespace purlin {

// A column TOTAL_<name>: the classes from `first` to `last`, or scalar work if there are none.
struct OperationType {
  std::string_view name;
  int first;
  int last;
};
inline constexpr auto kOperationTypes = std::to_array<OperationType>({
    {"SALU", 0, -1},
    {"VALU_F16", kAddF16, kTransF16},
    {"VALU_F32", kAddF32, kTransF32},
    {"VALU_F64", kAddF64, kTransF64},
    {"VALU_I32", kInt32, kInt32},
    {"VALU_I64", kInt64, kInt64},
    {"MOPS_F16", kMatrixF16, kMatrixF16},
    {"MOPS_BF16", kMatrixBf16, kMatrixBf16},
    {"MOPS_F32", kMatrixF32, kMatrixF32},
    {"MOPS_F64", kMatrixF64, kMatrixF64},
    {"MOPS_F8", kMatrixF8, kMatrixF8},
    {"MOPS_I8", kMatrixI8, kMatrixI8},
    {"MOPS_F6F4", kMatrixF6F4, kMatrixF6F4},
    {"VALU_OTHER", kOtherVector, kOtherVector},
});

namespace figure {
enum : size_t {
  kDispatch,
  kAgent,
  kGrid,
  kLds,
  kQueue,
  kSgprs,
  kScratch,
  kVgprs,
  kWorkgroup,
  kAccumVgprs,
  // From here to kCounters, SetWork fills in.
  kScalar,
  kAtomicBytes,
  kComputePeak,
  kOperations,                                     // by class
  kIntensities = kOperations + kOperationClasses,  // by level, then by type
  kCounters = kIntensities + kMemoryLevels * kOperationTypes.size(),
};
}  // namespace figure

class Figures {
 public:
  explicit Figures(size_t counters = 0) : values(figure::kCounters + counters, kNullDouble) {}

  std::span<const double> counters() const { return std::span(values).subspan(figure::kCounters); }
  double OperationsOf(const OperationType& type) const;
  static size_t IntensityAt(int level, size_t type) {
    return figure::kIntensities + level * kOperationTypes.size() + type;
  }

  void SetWork(const LaunchWork& work, double compute_peak, const CounterRecipe& recipe);
  // Without bytes.
  LaunchWork Work() const;

  std::vector<double> values;
};

// Means that pass over what was not measured.
class MeanFigures {
 public:
  void Add(const Figures& figures, double weight);
  void Merge(const MeanFigures& other);
  Figures Get() const;

 private:
  PURLIN_MEMBERS(sums_, weights_);
  std::vector<double> sums_;
  std::vector<double> weights_;
};

// Calls `visit` with each launch's position, and its sizes and the named counters. `visit` returns
// false to stop, and the result is then false.
absl::StatusOr<bool> ForEachLaunch(const Rank& rank, std::span<const std::string> counters,
                                   bool whole_counters,
                                   const std::function<bool(size_t, Figures&)>& visit);

}  // namespace purlin
