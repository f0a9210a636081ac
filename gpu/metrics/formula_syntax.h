// How operators and functions are spelt, for the parser and the printer.
#pragma once

#include <cstdint>
#include <string_view>

#include "gpu/metrics/formula.h"

namespace purlin {

// From loosest to tightest, as in Python.
enum class Binding : uint8_t {
  kConditional,
  kOr,
  kAnd,
  kNot,
  kComparison,
  kBar,
  kAmpersand,
  kSum,
  kProduct,
  kSign,
  kPower,
  kAtom,
};

constexpr Binding Tighter(Binding binding) {
  return static_cast<Binding>(static_cast<int>(binding) + 1);
}

struct Infix {
  std::string_view symbol;
  FormulaOp op;
  Binding binding;
};

inline constexpr Infix kInfixes[] = {
    {"+", FormulaOp::kAdd, Binding::kSum},
    {"-", FormulaOp::kSubtract, Binding::kSum},
    {"*", FormulaOp::kMultiply, Binding::kProduct},
    {"/", FormulaOp::kDivide, Binding::kProduct},
    {"//", FormulaOp::kFloorDivide, Binding::kProduct},
    {"%", FormulaOp::kModulo, Binding::kProduct},
    {"**", FormulaOp::kPower, Binding::kPower},
    {"<", FormulaOp::kLess, Binding::kComparison},
    {"<=", FormulaOp::kLessEqual, Binding::kComparison},
    {">", FormulaOp::kGreater, Binding::kComparison},
    {">=", FormulaOp::kGreaterEqual, Binding::kComparison},
    {"==", FormulaOp::kEqual, Binding::kComparison},
    {"!=", FormulaOp::kNotEqual, Binding::kComparison},
    {"and", FormulaOp::kAnd, Binding::kAnd},
    {"or", FormulaOp::kOr, Binding::kOr},
    {"&", FormulaOp::kAnd, Binding::kAmpersand},
    {"|", FormulaOp::kOr, Binding::kBar},
};

struct Function {
  // With more than two arguments, a function is applied to them from the left.
  static constexpr int kTwoOrMore = -1;

  std::string_view name;
  FormulaOp op;
  int arguments;
};

inline constexpr Function kFunctions[] = {
    {"SUM", FormulaOp::kSum, 1},
    {"AVG", FormulaOp::kMean, 1},
    {"MIN", FormulaOp::kMin, 1},
    {"MIN", FormulaOp::kSmaller, Function::kTwoOrMore},
    {"MAX", FormulaOp::kMax, 1},
    {"MAX", FormulaOp::kLarger, Function::kTwoOrMore},
    {"STD", FormulaOp::kStdDev, 1},
    {"MEDIAN", FormulaOp::kQuantile, 1},
    {"QUANTILE", FormulaOp::kQuantile, 2},
    {"ROUND", FormulaOp::kRound, 2},
    {"TO_INT", FormulaOp::kTruncate, 1},
    {"MOD", FormulaOp::kModulo, 2},
    {"NOISE_CLAMP", FormulaOp::kClamp, 2},
    {"CONCAT", FormulaOp::kConcat, 2},
    {"ADD_MEASURED", FormulaOp::kAddMeasured, Function::kTwoOrMore},
};

}  // namespace purlin
