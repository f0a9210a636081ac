#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/status.h"
#include "base/strings.h"
#include "gpu/metrics/formula.h"
#include "gpu/metrics/formula_syntax.h"

namespace purlin {
namespace {

// These two bound the memory that a user's formula can take. They are judgements.
constexpr size_t kMaxLength = 1 << 16;
constexpr size_t kMaxNodes = 1 << 16;
// Python allows as many brackets, and old panels bracket each term of a 64-term sum.
constexpr int kMaxDepth = 200;

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

bool IsText(const FormulaNode& node) {
  return node.op == FormulaOp::kText || node.op == FormulaOp::kConcat;
}

// Precedence climbing. After an error the input reads as ended, so every loop stops.
class Parser {
 public:
  Parser(std::string_view text, const FormulaTerms& terms) : rest_(text), terms_(terms) {}

  absl::StatusOr<Formula> Parse() && {
    Advance();
    Expression(Binding::kConditional);
    if (!token_.empty()) Fail("expected an operator");
    if (!error_.empty()) return absl::InvalidArgumentError(error_);
    return Formula{std::move(nodes_)};
  }

 private:
  size_t SpanFrom(size_t start, bool (*accepts)(char)) const {
    while (start < rest_.size() && accepts(rest_[start])) ++start;
    return start;
  }

  size_t TokenLength() const {
    const char first = rest_.front();
    if (absl::ascii_isdigit(first) || first == '.') {
      const auto in_number = [](char c) { return IsWordCharacter(c) || c == '.'; };
      const size_t end = SpanFrom(0, in_number);
      const bool signed_exponent = absl::ascii_tolower(rest_[end - 1]) == 'e' &&
                                   end < rest_.size() && (rest_[end] == '-' || rest_[end] == '+');
      return signed_exponent ? SpanFrom(end + 1, in_number) : end;
    }
    if (IsWordCharacter(first) || first == '$') return SpanFrom(1, IsWordCharacter);
    if (first == '"' || first == '\'') return std::min(rest_.find(first, 1), rest_.size() - 1) + 1;
    const bool pair =
        std::ranges::find(kInfixes, rest_.substr(0, 2), &Infix::symbol) != std::end(kInfixes);
    return std::min<size_t>(pair ? 2 : 1, rest_.size());
  }

  void Advance() {
    rest_ = Trim(rest_);
    token_ = rest_.substr(0, rest_.empty() ? 0 : TokenLength());
    rest_.remove_prefix(token_.size());
  }

  bool Accept(std::string_view token) {
    if (token_ != token) return false;
    Advance();
    return true;
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) Fail(StrCat("expected '", token, "'"));
  }

  int Fail(std::string_view problem) {
    if (error_.empty()) {
      error_ = token_.empty() ? StrCat(problem, " at the end")
                              : StrCat(problem, " at '", token_.substr(0, 60), rest_.substr(0, 20),
                                       rest_.size() > 20 ? "...'" : "'");
    }
    token_ = rest_ = {};
    return -1;
  }

  int Add(FormulaNode node) {
    if (!error_.empty()) return -1;
    if (nodes_.size() >= kMaxNodes) return Fail("the formula is too large");
    const auto is_text = [&](int i) { return i >= 0 && IsText(nodes_[i]); };
    if (node.op != FormulaOp::kConcat && std::ranges::any_of(node.operands, is_text)) {
      return Fail("only CONCAT takes text");
    }
    nodes_.push_back(std::move(node));
    return static_cast<int>(nodes_.size()) - 1;
  }

  int Add(FormulaOp op, int a, int b = -1, int c = -1) { return Add({op, {a, b, c}, 0, ""}); }
  int AddLeaf(FormulaOp op, std::string name, double number = 0) {
    return Add({op, {-1, -1, -1}, number, std::move(name)});
  }

  int AddInfix(FormulaOp op, int left, int right) {
    const auto is_column = [&](int i, std::string_view name) {
      return i >= 0 && nodes_[i].op == FormulaOp::kColumn && nodes_[i].name == name;
    };
    if (op == FormulaOp::kSubtract && is_column(left, "End_Timestamp") &&
        is_column(right, "Start_Timestamp")) {
      nodes_.resize(left);
      return AddLeaf(FormulaOp::kColumn, kDurationColumn);
    }
    return Add(op, left, right);
  }

  int Expression(Binding least) {
    if (++depth_ > kMaxDepth) return Fail("the formula is nested too deeply");
    int left = Operand();
    for (bool compared = false;;) {
      const Infix* infix = std::ranges::find(kInfixes, token_, &Infix::symbol);
      if (infix == std::end(kInfixes) || infix->binding < least) break;
      if (infix->binding == Binding::kComparison && std::exchange(compared, true)) {
        return Fail("join comparisons with 'and'");
      }
      Advance();
      const bool power = infix->binding == Binding::kPower;
      left =
          AddInfix(infix->op, left, Expression(power ? Binding::kSign : Tighter(infix->binding)));
    }
    if (least == Binding::kConditional && Accept("if")) {
      const int condition = Expression(Binding::kOr);
      Expect("else");
      left = Add(FormulaOp::kSelect, condition, left, Expression(Binding::kConditional));
    }
    --depth_;
    return left;
  }

  int Operand() {
    if (Accept("-")) return Add(FormulaOp::kNegate, Expression(Binding::kSign));
    if (Accept("+")) return Expression(Binding::kSign);
    if (Accept("not")) return Add(FormulaOp::kNot, Expression(Binding::kNot));
    if (Accept("None")) return AddLeaf(FormulaOp::kNumber, "", kNullDouble);
    if (Accept("(")) {
      const int inner = Expression(Binding::kConditional);
      Expect(")");
      return inner;
    }
    const std::string_view token = token_;
    const char first = token.empty() ? ' ' : token.front();
    if (absl::ascii_isdigit(first) || first == '.') {
      const std::optional<double> number = ParseDouble(token);
      if (!number) return Fail("not a number");
      Advance();
      return AddLeaf(FormulaOp::kNumber, "", *number);
    }
    if (first == '"' || first == '\'') {
      if (token.size() < 2 || token.back() != first) return Fail("the quote is never closed");
      Advance();
      return AddLeaf(FormulaOp::kText, std::string(token.substr(1, token.size() - 2)));
    }
    if (first == '$' && token.size() > 1) {
      Advance();
      return Variable(token.substr(1));
    }
    if (!IsWordCharacter(first)) return Fail("expected a value");
    return Trim(rest_).starts_with('(') ? Call() : Column();
  }

  int Variable(std::string_view name) {
    if (name == "launch") return AddLeaf(FormulaOp::kOne, "");
    const auto term = terms_.find(name);
    if (term == terms_.end()) return AddLeaf(FormulaOp::kVariable, std::string(name));
    const int offset = static_cast<int>(nodes_.size());
    int root = -1;
    for (FormulaNode node : term->second.nodes) {
      for (int& operand : node.operands) operand += operand < 0 ? 0 : offset;
      root = Add(std::move(node));
    }
    return root;
  }

  int Column() {
    std::string name(token_);
    Advance();
    if (Accept("[")) {
      const std::optional<int64_t> channel = ParseInt(token_);
      if (!channel) return Fail(StrCat("expected a channel number for ", name));
      Advance();
      Expect("]");
      StrAppend(&name, "[", *channel, "]");
    }
    return AddLeaf(FormulaOp::kColumn, std::move(name));
  }

  int Call() {
    const std::string_view name = token_;
    if (std::ranges::find(kFunctions, name, &Function::name) == std::end(kFunctions)) {
      return Fail("unknown function");
    }
    Advance();
    Expect("(");
    std::vector<int> arguments;
    do {
      arguments.push_back(Expression(Binding::kConditional));
    } while (Accept(",") && token_ != ")");
    Expect(")");
    if (!error_.empty()) return -1;
    const int count = static_cast<int>(arguments.size());
    const Function* function = std::ranges::find_if(kFunctions, [&](const Function& f) {
      return f.name == name &&
             (f.arguments == count || (f.arguments == Function::kTwoOrMore && count >= 2));
    });
    if (function == std::end(kFunctions)) {
      return Fail(StrCat(name, " does not take ", Counted(count, "argument")));
    }
    if (function->op == FormulaOp::kQuantile) return Quantile(arguments);
    int result = count == 1 ? Add(function->op, arguments[0]) : arguments[0];
    for (int i = 1; i < count; ++i) result = Add(function->op, result, arguments[i]);
    return result;
  }

  int Quantile(const std::vector<int>& arguments) {
    double fraction = 0.5;
    if (arguments.size() == 2) {
      fraction = nodes_.back().op == FormulaOp::kNumber ? nodes_.back().number : kNullDouble;
      const bool valid = fraction >= 0 && fraction <= 1;
      if (!valid) return Fail("QUANTILE needs a number from 0 to 1");
      nodes_.pop_back();
    }
    return Add({FormulaOp::kQuantile, {arguments[0], -1, -1}, fraction, ""});
  }

  std::string_view token_;
  std::string_view rest_;
  const FormulaTerms& terms_;
  std::vector<FormulaNode> nodes_;
  std::string error_;
  int depth_ = 0;
};

}  // namespace

absl::StatusOr<Formula> ParseFormula(std::string_view text, const FormulaTerms& terms) {
  if (text.size() > kMaxLength) {
    return InvalidArgument("the formula is longer than %d characters", kMaxLength);
  }
  return Parser(text, terms).Parse();
}

}  // namespace purlin
