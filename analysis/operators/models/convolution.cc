#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>

#include "analysis/operators/models/families.h"
#include "base/strings.h"

namespace purlin::models {
namespace {

// The slots of aten::convolution. Its backward has the output's gradient before them.
enum Slot {
  kInput,
  kWeight,
  kBias,
  kStride,
  kPadding,
  kDilation,
  kTransposed,
  kOutputPadding,
  kGroups,
  kMask
};

// One value may stand for every axis.
double AlongAxis(const Argument& list, size_t axis) {
  const Sizes values = list.Integers().value_or(Sizes());
  if (values.size() == 1) axis = 0;
  return axis < values.size() ? static_cast<double>(values[axis]) : kNullDouble;
}

// Empty if an argument was not recorded.
Sizes OutputOf(const Arguments& arguments, bool transposed) {
  const Sizes& input = arguments[kInput].dims;
  const Sizes& weight = arguments[kWeight].dims;
  if (input.size() < 3 || input.size() != weight.size()) return {};
  const Sizes channels = {weight[1], ParseInt(arguments[kGroups].value).value_or(-1)};
  Sizes output = {input[0], transposed ? Product(channels).value_or(-1) : weight[0]};
  for (size_t axis = 0; axis + 2 < input.size(); ++axis) {
    const double size = input[axis + 2];
    const double stride = AlongAxis(arguments[kStride], axis);
    const double reach = AlongAxis(arguments[kDilation], axis) * (weight[axis + 2] - 1) + 1 -
                         2 * AlongAxis(arguments[kPadding], axis);
    const double result =
        transposed ? (size - 1) * stride + reach + AlongAxis(arguments[kOutputPadding], axis)
                   : std::floor((size - reach) / stride) + 1;
    if (std::isnan(result) || result < 1 || result > 0x1p53) return {};
    output.push_back(static_cast<int64_t>(result));
  }
  return output;
}

std::optional<OperatorWork> ModelConvolution(Pass pass, const Arguments& arguments) {
  const bool backward = pass == Pass::kBackward;
  const auto at = [&](Slot slot) -> const Argument& {
    return arguments[slot + (backward ? 1 : 0)];
  };
  const std::optional<bool> transposed = at(kTransposed).Flag();
  // "[True, False, True]": the gradients of the input, the weight and the bias.
  const std::vector<std::string_view> mask = Split(at(kMask).value, ',');
  if (!transposed || (backward && mask.size() != 3)) return std::nullopt;
  const auto wanted = [&](size_t index) { return backward && Contains(mask[index], "True"); };
  std::optional<OperatorWork> work =
      ConvolutionWork({.input = at(kInput).dims,
                       .weight = at(kWeight).dims,
                       .output = backward ? arguments[0].dims : OutputOf(arguments, *transposed),
                       .type = at(kInput).type,
                       .transposed = *transposed,
                       .bias = backward ? wanted(2) : at(kBias).is_tensor(),
                       .pass = pass,
                       .gradients = static_cast<int>(wanted(0)) + static_cast<int>(wanted(1))});
  if (!work) return work;
  const auto list = [&](Slot slot) { return TupleOrNull(at(slot).Integers().value_or(Sizes())); };
  work->parameters.insert(work->parameters.end(),
                          {{"input_stride", TupleOrNull(at(kInput).strides)},
                           {"weight_stride", TupleOrNull(at(kWeight).strides)},
                           {"stride", list(kStride)},
                           {"padding", list(kPadding)},
                           {"dilation", list(kDilation)},
                           {"output_padding", list(kOutputPadding)},
                           {"groups", IfRecorded(ParseInt(at(kGroups).value))}});
  return work;
}

}  // namespace

std::optional<OperatorWork> ConvolutionWork(const ConvolutionSizes& sizes) {
  if (sizes.input.size() < 3 || sizes.weight.size() < 2 || sizes.output.empty())
    return std::nullopt;
  const auto elements = [](std::span<const int64_t> dims) {
    return static_cast<double>(Product(dims).value_or(0));
  };
  const double input = elements(sizes.input);
  const double weight = elements(sizes.weight);
  const double output = elements(sizes.output);
  if (input == 0 || weight == 0 || output == 0) return std::nullopt;
  const bool backward = sizes.pass == Pass::kBackward;
  const double products = backward ? sizes.gradients : 1;
  const double taps = elements(std::span(sizes.weight).subspan(1));
  const double bias = sizes.bias && sizes.output.size() > 1 ? sizes.output[1] : 0;
  const double moved = products > 0 ? products * (input + weight + output) : output;
  OperatorWork work = {.sheet = backward ? "CONV_bwd" : "CONV_fwd",
                       .shape = StrCat(DescribeSizes(sizes.type, sizes.input), " * ",
                                       absl::StrJoin(sizes.weight, "x")),
                       .parameters = {{"convNd", StrCat("conv", sizes.input.size() - 2, "d")},
                                      {"input_shape", PythonTuple(sizes.input)},
                                      {"filter_shape", PythonTuple(sizes.weight)},
                                      {"output_shape", PythonTuple(sizes.output)},
                                      {"dtype_input_weight", TypeTuple({sizes.type, sizes.type})},
                                      {"bias", sizes.bias},
                                      {"transposed_conv", sizes.transposed}},
                       .flops = products * 2 * (sizes.transposed ? input : output) * taps +
                                (sizes.bias ? output : 0),
                       .bytes = (moved + bias) * ElementBytes(sizes.type),
                       .precision = ParsePrecision(sizes.type),
                       .on_matrix_units = true};
  if (backward) work.parameters.emplace_back("gradients", sizes.gradients);
  return work;
}

OperatorModel Convolution(Pass pass) {
  return [pass](const OperatorCall& call) { return ModelConvolution(pass, call.arguments); };
}

}  // namespace purlin::models
