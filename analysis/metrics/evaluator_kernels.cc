#include "analysis/metrics/evaluator_kernels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/numbers.h"
#include "base/vectorised.h"

namespace purlin {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Every 64-bit processor has vectors of two doubles; four of them hide the latency of an addition.
using Pair = double __attribute__((vector_size(16)));
constexpr size_t kLanes = 8;

Pair Load(const double* values) {
  Pair pair;
  std::memcpy(&pair, values, sizeof(pair));
  return pair;
}

// `step(state, value)` takes a value in, and `merge` joins two states. Both serve Pair and double.
template <typename Step, typename Merge>
double Fold(std::span<const double> values, double start, Step step, Merge merge) {
  double result = start;
  size_t i = 0;
  if (values.size() >= kLanes) {
    Pair a = {start, start};
    Pair b = a;
    Pair c = a;
    Pair d = a;
    for (; i + kLanes <= values.size(); i += kLanes) {
      a = step(a, Load(&values[i]));
      b = step(b, Load(&values[i + 2]));
      c = step(c, Load(&values[i + 4]));
      d = step(d, Load(&values[i + 6]));
    }
    a = merge(merge(a, b), merge(c, d));
    result = merge(a[0], a[1]);
  }
  for (; i < values.size(); ++i) result = step(result, values[i]);
  return result;
}

constexpr auto kPlus = [](auto a, auto b) { return a + b; };
constexpr auto kLower = [](auto best, auto value) { return value < best ? value : best; };
constexpr auto kHigher = [](auto best, auto value) { return value > best ? value : best; };

// The sum of `term(value)` over the values that are not NaN.
template <typename Term>
double SumMeasured(std::span<const double> values, Term term) {
  const auto step = [&](auto sum, auto value) {
    return sum + (value >= -kInfinity ? term(value) : decltype(value){});
  };
  return Fold(values, 0, step, kPlus);
}

struct Total {
  double sum;
  size_t count;
};

// NaN is rare, and a plain sum shows whether there is any.
Total TotalOf(std::span<const double> values) {
  const double sum = Fold(values, 0, kPlus, kPlus);
  if (!std::isnan(sum)) return {sum, values.size()};
  const double count = SumMeasured(values, [](auto value) { return decltype(value){} + 1; });
  return {SumMeasured(values, [](auto value) { return value; }), static_cast<size_t>(count)};
}

template <typename Function>
void Map(const double* __restrict a, const double* __restrict b, double* __restrict out,
         size_t size, Function function) {
  for (size_t i = 0; i < size; ++i) out[i] = function(a[i], b[i]);
}

// Python's: the result has the sign of the divisor.
double Modulo(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

double RoundToEven(double value, double digits) {
  const double scale = std::pow(10.0, std::abs(digits));
  return digits < 0 ? std::nearbyint(value / scale) * scale : std::nearbyint(value * scale) / scale;
}

bool IsTrue(double value) { return value > 0 || value < 0; }

PURLIN_VECTORISED void ApplyInVectors(FormulaOp op, const double* a, const double* b,
                                      const double* c, std::span<double> out) {
  const auto map = [&](auto f) { Map(a, b != nullptr ? b : a, out.data(), out.size(), f); };
  using enum FormulaOp;
  switch (op) {
      // clang-format off
    case kNegate: return map([](double x, double) { return -x; });
    case kNot: return map([](double x, double) { return x == 0; });
    case kTruncate: return map([](double x, double) { return std::trunc(x); });
    case kAdd: return map([](double x, double y) { return x + y; });
    case kSubtract: return map([](double x, double y) { return x - y; });
    case kMultiply: return map([](double x, double y) { return x * y; });
    case kDivide: return map([](double x, double y) { return x / y; });
    case kFloorDivide: return map([](double x, double y) { return std::floor(x / y); });
    case kModulo: return map(Modulo);
    case kPower: return map([](double x, double y) { return std::pow(x, y); });
    case kLess: return map([](double x, double y) { return x < y; });
    case kLessEqual: return map([](double x, double y) { return x <= y; });
    case kGreater: return map([](double x, double y) { return x > y; });
    case kGreaterEqual: return map([](double x, double y) { return x >= y; });
    case kEqual: return map([](double x, double y) { return x == y; });
    case kNotEqual: return map([](double x, double y) { return x != y; });
    case kAnd: return map([](double x, double y) { return IsTrue(x) && IsTrue(y); });
    case kOr: return map([](double x, double y) { return IsTrue(x) || IsTrue(y); });
    case kSmaller: return map([](double x, double y) { return y < x || std::isnan(y) ? y : x; });
    case kLarger: return map([](double x, double y) { return y > x || std::isnan(y) ? y : x; });
    case kRound: return map(RoundToEven);
    case kClamp: return map([](double x, double) { return x < 0 ? 0 : x; });
    case kAddMeasured: return map([](double x, double y) { return x + (std::isnan(y) ? 0 : y); });
    // clang-format on
    case kSelect:
      for (size_t i = 0; i < out.size(); ++i) {
        const double if_true = b[i];
        const double if_false = c[i];
        out[i] = IsTrue(a[i]) ? if_true : if_false;
      }
      return;
    default:
      std::ranges::fill(out, kNullDouble);
  }
}

}  // namespace

void ApplyOperator(FormulaOp op, const double* a, const double* b, const double* c,
                   std::span<double> out) {
  ApplyInVectors(op, a, b, c, out);
}

size_t CountMeasured(std::span<const double> values) { return TotalOf(values).count; }

void Reduction::Add(FormulaOp reducer, std::span<const double> values, double weight) {
  if (reducer == FormulaOp::kMin) {
    value_ = Fold(values, count_ == 0 ? kInfinity : value_, kLower, kLower);
    count_ = value_ < kInfinity ? 1 : 0;
  } else if (reducer == FormulaOp::kMax) {
    value_ = Fold(values, count_ == 0 ? -kInfinity : value_, kHigher, kHigher);
    count_ = value_ > -kInfinity ? 1 : 0;
  } else if (reducer == FormulaOp::kStdDev) {
    AddToDeviation(values);
  } else {
    const Total total = TotalOf(values);
    value_ += weight * total.sum;
    weighted_count_ += weight * static_cast<double>(total.count);
    count_ += static_cast<int64_t>(total.count);
  }
}

void Reduction::AddToDeviation(std::span<const double> values) {
  const Total total = TotalOf(values);
  if (total.count == 0) return;
  const double mean = total.sum / static_cast<double>(total.count);
  const double squares =
      SumMeasured(values, [&](auto value) { return (value - mean) * (value - mean); });
  MergeDeviation(mean, squares, static_cast<int64_t>(total.count));
}

// Chan's update, which does not lose digits when the spread is small beside the mean.
void Reduction::MergeDeviation(double mean, double squares, int64_t count) {
  const auto added = static_cast<double>(count);
  const auto before = static_cast<double>(count_);
  const double shift = mean - value_;
  squares_ += squares + shift * shift * (before * added / (before + added));
  value_ += shift * (added / (before + added));
  count_ += count;
}

void Reduction::Merge(FormulaOp reducer, const Reduction& other) {
  if (other.count_ == 0) return;
  if (count_ == 0) {
    *this = other;
  } else if (reducer == FormulaOp::kMin) {
    value_ = std::min(value_, other.value_);
  } else if (reducer == FormulaOp::kMax) {
    value_ = std::max(value_, other.value_);
  } else if (reducer == FormulaOp::kStdDev) {
    MergeDeviation(other.value_, other.squares_, other.count_);
  } else {
    value_ += other.value_;
    weighted_count_ += other.weighted_count_;
    count_ += other.count_;
  }
}

double Reduction::Result(FormulaOp reducer) const {
  if (count_ == 0) return kNullDouble;
  if (reducer == FormulaOp::kMean) return value_ / weighted_count_;
  if (reducer != FormulaOp::kStdDev) return value_;
  return std::sqrt(squares_ / static_cast<double>(std::max<int64_t>(count_ - 1, 1)));
}

}  // namespace purlin
