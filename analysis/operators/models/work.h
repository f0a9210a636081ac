// The work that one call of an operator must do, worked out from its arguments.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "analysis/operators/models/arguments.h"
#include "analysis/operators/serving_step.h"
#include "analysis/simulate/shapes.h"
#include "gpu/device.h"

namespace purlin {

// A size, type or setting of a call. The first alternative stands for one that was not recorded.
using ParameterValue = std::variant<std::monostate, bool, int64_t, double, std::string>;

template <typename T>
ParameterValue IfRecorded(const std::optional<T>& value) {
  return value ? ParameterValue(*value) : ParameterValue();
}

struct OperatorWork {
  std::string_view sheet;  // its family of models, by TraceLens' name: "GEMM", "SDPA_fwd"
  std::string shape;       // for people
  std::vector<std::pair<std::string_view, ParameterValue>> parameters;  // "M", "causal"...
  double flops = kNullDouble;
  double bytes = kNullDouble;  // with each operand moved once
  std::optional<Precision> precision;
  bool on_matrix_units = false;
  bool mask_unknown = false;    // attention that is taken to have none
  bool bytes_at_most = false;   // it may touch only a part of its tensors
  bool leaves_the_gpu = false;  // a copy whose pace the GPU's memory does not set
  // For GEMM, and attention whose sequences have one length and no window.
  std::optional<SimulatedShape> simulated;

  // "matrix_bf16", or empty if the type has no peak.
  std::string ComputeSpec() const;
};

struct OperatorCall {
  std::string_view name;
  const Arguments& arguments;
  const ServingStep& step;  // all zero outside an annotated step of vLLM or SGLang
};

// Gives nothing where the arguments do not settle the work.
using OperatorModel = std::function<std::optional<OperatorWork>(const OperatorCall&)>;

// "(64, 1)", or null if there are none.
ParameterValue TupleOrNull(const Sizes& sizes);
// "('float', None)": an empty type is None.
std::string TypeTuple(std::initializer_list<std::string_view> types);
// "bf16 8x64".
std::string DescribeSizes(std::string_view type, const Sizes& sizes);

}  // namespace purlin
