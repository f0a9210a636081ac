// Metric formulas and their one parser. The syntax is the subset of Python that rocprof-compute's
// panels use, and nothing in a formula is ever executed as code.
//
//   absl::StatusOr<Formula> rate = ParseFormula("100 * SUM(TCC_HIT_sum) / SUM(TCC_REQ_sum)");
//   rate->Counters();  // {"TCC_HIT_sum", "TCC_REQ_sum"}

#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace purlin {

// A launch's duration in nanoseconds. The parser reads `End_Timestamp - Start_Timestamp` as this,
// because timestamps do not fit in a double.
inline constexpr char kDurationColumn[] = "Duration";

// What formulas read from a launch besides its hardware counters.
inline constexpr std::array<std::string_view, 8> kLaunchColumns = {
    kDurationColumn,        "Grid_Size", "Workgroup_Size", "LDS_Per_Workgroup",
    "Scratch_Per_Workitem", "Arch_VGPR", "Accum_VGPR",     "SGPR"};

bool IsLaunchColumn(std::string_view name);

// The fabric counters are TCC_EA_* or TCC_EA0_*, depending on the GPU and the profiler's version.
// Returns the other spelling of such a name, and "" for any other name.
std::string OtherSpelling(std::string_view counter);

enum class FormulaOp : uint8_t {
  // No operand.
  kNumber,    // NaN stands for None
  kText,      // only inside CONCAT
  kColumn,    // a counter or a launch column
  kOne,       // 1 for every launch, written $launch
  kVariable,  // a figure of the GPU, written $name
  // Launch by launch, with one operand.
  kNegate,
  kNot,
  kTruncate,
  // With two.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kFloorDivide,
  kModulo,
  kPower,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kEqual,
  kNotEqual,
  kAnd,
  kOr,
  kSmaller,
  kLarger,
  kRound,
  kClamp,        // max(a, 0), where b is the scale that a negative a is judged against
  kAddMeasured,  // a + b, or a alone where b was not measured
  kConcat,
  // With three: b if a, else c.
  kSelect,
  // Over all launches, with one operand.
  kSum,
  kMean,
  kMin,
  kMax,
  kStdDev,
  kQuantile,
};

constexpr bool IsReducer(FormulaOp op) { return op >= FormulaOp::kSum; }

struct FormulaNode {
  FormulaOp op = FormulaOp::kNumber;
  std::array<int, 3> operands = {-1, -1, -1};  // Indices of earlier nodes.
  double number = 0;                           // kNumber: the value. kQuantile: the fraction.
  std::string name;                            // kColumn, kVariable (without `$`) and kText.
};

// An expression tree, stored flat: operands come before their operator, and the root is last.
struct Formula {
  std::vector<FormulaNode> nodes;

  // Each of these is sorted and has no repeats.
  std::vector<std::string> Columns() const;   // Counters and launch columns.
  std::vector<std::string> Counters() const;  // Hardware counters only.
  std::vector<std::string> Variables() const;

  // Whether the result is a value per launch, for want of a reducer around some column.
  bool IsPerLaunch() const;

  // The formula with every named term written out.
  std::string ToString() const;
};

// What `$name` stands for. Any other `$name` stays a variable.
using FormulaTerms = std::map<std::string, Formula, std::less<>>;

// Limits the length and nesting of `text`. An error says what is wrong and quotes the place.
absl::StatusOr<Formula> ParseFormula(std::string_view text, const FormulaTerms& terms = {});

}  // namespace purlin
