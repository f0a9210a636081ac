#include <algorithm>
#include <array>

#include "analysis/operators/models/families.h"
#include "base/strings.h"

namespace purlin::models {
namespace {

constexpr std::string_view kFp4Pairs = "c10::Float4_e2m1fn_x2";
// aiter's preshuffled FP4 weights hold this many rows of N,K in each row of the tensor.
constexpr int64_t kPreshuffledRows = 16;

// An operand as a stack of matrices.
struct Matrices {
  int64_t count = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  bool column_major = false;

  void Transpose() {
    std::swap(rows, columns);
    column_major = !column_major;
  }
};

// A vector is one column.
Matrices MatricesOf(const Argument& tensor) {
  const size_t rank = tensor.dims.size();
  if (rank == 1) return {.rows = tensor.dims[0]};
  const Sizes& strides = tensor.strides;
  return {.count = Product(std::span(tensor.dims).first(rank - 2)).value_or(0),
          .rows = tensor.dims[rank - 2],
          .columns = tensor.dims[rank - 1],
          .column_major = strides.size() == rank && strides[rank - 2] < strides[rank - 1]};
}

bool HoldsPairs(std::string_view type) { return ParsePrecision(type) == kFp4; }

double OperandBytes(std::string_view type) { return HoldsPairs(type) ? 0.5 : ElementBytes(type); }

// Libraries that predate PyTorch's FP4 type pass the same pairs as bytes.
std::string_view TypeOfOperand(const GemmSlots& slots, const Argument& operand) {
  if (slots.in_fp4 && ParsePrecision(operand.type) == kInt8) return kFp4Pairs;
  return operand.type;
}

// Pairs are packed along K. 0 if that overflows.
int64_t ValuesIn(int64_t elements, std::string_view type) {
  return Product(std::array<int64_t, 2>{elements, HoldsPairs(type) ? 2 : 1}).value_or(0);
}

std::optional<OperatorWork> ModelGemm(const GemmSlots& slots, const Arguments& arguments) {
  const Argument& left = arguments[slots.left];
  const Argument& right = arguments[slots.right];
  if (left.dims.empty() || right.dims.empty() || left.Elements() == 0) return std::nullopt;
  Matrices a = MatricesOf(left);
  Matrices b = MatricesOf(right);
  if (left.dims.size() == 1) std::swap(a.rows, a.columns);
  if (arguments[slots.left_transposed].Flag() == true) a.Transpose();
  if (slots.right_is_weight || arguments[slots.right_transposed].Flag() == true) b.Transpose();
  // One matrix for a whole stack makes one tall GEMM.
  if (b.count == 1) a.rows *= std::exchange(a.count, 1);
  const GemmTypes types = {.left = TypeOfOperand(slots, left),
                           .right = TypeOfOperand(slots, right),
                           .arithmetic = slots.in_fp4 ? kFp4Pairs : std::string_view()};
  const int64_t k = ValuesIn(a.columns, types.left);
  b.rows = ValuesIn(b.rows, types.right);
  if (slots.in_fp4 && slots.right_is_weight && k > 0 && b.rows % k == 0 &&
      b.rows / k == kPreshuffledRows) {
    b.rows = k;
    b.columns = Product(std::array{b.columns, kPreshuffledRows}).value_or(0);
  }
  if (a.count != b.count || k != b.rows) return std::nullopt;

  const Argument& bias = arguments[slots.bias];
  const bool has_bias = bias.is_tensor() && (slots.bias == 0 || bias.Elements() == b.columns);
  std::optional<OperatorWork> work = GemmWork({.m = a.rows,
                                               .n = b.columns,
                                               .k = k,
                                               .batch = a.count,
                                               .trans_a = a.column_major,
                                               .trans_b = b.column_major,
                                               .bias = has_bias},
                                              types);
  if (!work) return work;
  work->parameters.emplace_back("stride_A", TupleOrNull(left.strides));
  work->parameters.emplace_back("stride_B", TupleOrNull(right.strides));
  if (left.strides.empty()) {
    std::erase_if(work->parameters, [](const auto& entry) { return entry.first == "transpose"; });
  }
  return work;
}

}  // namespace

std::optional<OperatorWork> GemmWork(GemmShape shape, const GemmTypes& types) {
  const std::string_view arithmetic = types.arithmetic.empty() ? types.left : types.arithmetic;
  OperatorWork work = {
      .sheet = "GEMM", .precision = ParsePrecision(arithmetic), .on_matrix_units = true};
  shape.type = work.precision.value_or(kFp32);
  if (!ValidateShape(shape).ok()) return std::nullopt;
  // The simulator gives both operands one type, which would be far off for FP4 weights alone.
  if (work.precision && HoldsPairs(types.left) == HoldsPairs(types.right)) work.simulated = shape;

  const double result = !types.result.empty() ? OperandBytes(types.result)
                        : work.precision      ? OutputBytes(*work.precision)
                                              : ElementBytes(types.left);
  work.flops = FlopsOf(shape) * (ContainsIgnoringCase(types.left, "complex") ? 4 : 1);
  work.bytes = GemmBytes(shape, OperandBytes(types.left), OperandBytes(types.right), result);
  Sizes sizes = {shape.m, shape.n, shape.k};
  if (shape.batch > 1) sizes.insert(sizes.begin(), shape.batch);
  work.shape = StrCat(DescribeSizes(arithmetic, sizes), " ", shape.trans_a ? "T" : "N",
                      shape.trans_b ? "T" : "N", shape.bias ? " +bias" : "");
  const auto python = [](bool value) { return value ? "True" : "False"; };
  work.parameters = {
      {"B", shape.batch},
      {"M", shape.m},
      {"N", shape.n},
      {"K", shape.k},
      {"bias", shape.bias},
      {"dtype_A_B", TypeTuple({types.left, types.right})},
      // In BLAS' column-major terms, which swap the operands.
      {"transpose", StrCat("(", python(shape.trans_b), ", ", python(shape.trans_a), ")")}};
  return work;
}

OperatorModel Gemm(GemmSlots slots) {
  return [slots](const OperatorCall& call) { return ModelGemm(slots, call.arguments); };
}

OperatorModel GroupedGemm() {
  return [](const OperatorCall& call) -> std::optional<OperatorWork> {
    const Argument& rows = call.arguments[0];
    const Argument& stack = call.arguments[1];
    if (rows.dims.size() != 2 || stack.dims.size() != 3) return std::nullopt;
    const int64_t m = rows.dims[0];
    const int64_t k = ValuesIn(rows.dims[1], rows.type);
    const auto is_k = [&](size_t axis) { return ValuesIn(stack.dims[axis], stack.type) == k; };
    if (!is_k(1) && !is_k(2)) return std::nullopt;
    const int64_t n = stack.dims[is_k(1) ? 2 : 1];
    const double results = static_cast<double>(m) * n;
    return OperatorWork{
        .sheet = "GroupedGEMM_fwd",
        .shape = StrCat(DescribeSizes(rows.type, {m, n, k}), " in ", stack.dims[0], " groups"),
        .parameters = {{"G", stack.dims[0]}, {"M", m}, {"N", n}, {"K", k}},
        .flops = 2 * results * k,
        .bytes = rows.Bytes() + stack.Bytes() + results * std::max(2.0, ElementBytes(rows.type)),
        .precision = ParsePrecision(rows.type),
        .on_matrix_units = true};
  };
}

}  // namespace purlin::models
