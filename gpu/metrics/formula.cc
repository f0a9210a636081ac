#include "gpu/metrics/formula.h"

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "base/plain_number.h"
#include "base/strings.h"
#include "gpu/metrics/formula_syntax.h"

namespace purlin {
namespace {

std::vector<std::string> NamesOf(const Formula& formula, FormulaOp op) {
  std::vector<std::string> names;
  for (const FormulaNode& node : formula.nodes) {
    if (node.op == op) names.push_back(node.name);
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

struct Printed {
  std::string text;
  Binding binding = Binding::kAtom;
};

// Takes an operand's text, in brackets unless it binds at least as tightly as `least`.
std::string Take(Printed& operand, Binding least = Binding::kConditional) {
  return operand.binding >= least ? std::move(operand.text) : StrCat("(", operand.text, ")");
}

std::string NumberText(double number) { return std::isnan(number) ? "None" : ExactNumber(number); }

Printed Print(const FormulaNode& node, std::vector<Printed>& done) {
  const auto [a, b, c] = node.operands;
  switch (node.op) {
    case FormulaOp::kNumber:
      return {NumberText(node.number)};
    case FormulaOp::kText:
      return {StrCat("\"", node.name, "\"")};
    case FormulaOp::kColumn:
      return {node.name};
    case FormulaOp::kOne:
      return {"$launch"};
    case FormulaOp::kVariable:
      return {StrCat("$", node.name)};
    case FormulaOp::kNegate:
      return {StrCat("-", Take(done[a], Binding::kSign)), Binding::kSign};
    case FormulaOp::kNot:
      return {StrCat("not ", Take(done[a], Binding::kNot)), Binding::kNot};
    case FormulaOp::kQuantile:
      return {StrCat("QUANTILE(", Take(done[a]), ", ", NumberText(node.number), ")")};
    case FormulaOp::kSelect:
      return {StrCat(Take(done[b], Binding::kOr), " if ", Take(done[a], Binding::kOr), " else ",
                     Take(done[c])),
              Binding::kConditional};
    default:
      break;
  }
  if (const auto* infix = std::ranges::find(kInfixes, node.op, &Infix::op);
      infix != std::end(kInfixes)) {
    const bool chains = infix->binding != Binding::kPower && infix->binding != Binding::kComparison;
    std::string text = Take(done[a], chains ? infix->binding : Tighter(infix->binding));
    StrAppend(&text, " ", infix->symbol, " ", Take(done[b], Tighter(infix->binding)));
    return {std::move(text), infix->binding};
  }
  const std::string_view name = std::ranges::find(kFunctions, node.op, &Function::op)->name;
  return {StrCat(name, "(", Take(done[a]), b < 0 ? "" : StrCat(", ", Take(done[b])), ")")};
}

}  // namespace

bool IsLaunchColumn(std::string_view name) {
  return std::ranges::find(kLaunchColumns, name) != kLaunchColumns.end();
}

std::string OtherSpelling(std::string_view counter) {
  constexpr std::string_view kPlain = "TCC_EA_";
  constexpr std::string_view kNumbered = "TCC_EA0_";
  if (counter.starts_with(kPlain)) return StrCat(kNumbered, counter.substr(kPlain.size()));
  if (counter.starts_with(kNumbered)) return StrCat(kPlain, counter.substr(kNumbered.size()));
  return "";
}

std::vector<std::string> Formula::Columns() const { return NamesOf(*this, FormulaOp::kColumn); }

std::vector<std::string> Formula::Counters() const {
  std::vector<std::string> names = Columns();
  std::erase_if(names, IsLaunchColumn);
  return names;
}

std::vector<std::string> Formula::Variables() const { return NamesOf(*this, FormulaOp::kVariable); }

bool Formula::IsPerLaunch() const {
  std::vector<bool> varies;
  for (const FormulaNode& node : nodes) {
    const bool operand_varies =
        std::ranges::any_of(node.operands, [&](int i) { return i >= 0 && varies[i]; });
    varies.push_back(node.op == FormulaOp::kColumn || node.op == FormulaOp::kOne ||
                     (operand_varies && !IsReducer(node.op)));
  }
  return !varies.empty() && varies.back();
}

std::string Formula::ToString() const {
  std::vector<Printed> done;
  done.reserve(nodes.size());
  for (const FormulaNode& node : nodes) done.push_back(Print(node, done));
  return done.empty() ? "None" : std::move(done.back().text);
}

}  // namespace purlin
