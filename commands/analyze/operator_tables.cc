#include <algorithm>
#include <map>
#include <span>

#include "base/utf8.h"
#include "commands/analyze/tables.h"
#include "gpu/kernel_names.h"
#include "report/row_writer.h"

namespace purlin {
namespace {

constexpr double kNsPerMs = 1e6;
// In columns. The tree leaves room for the figures beside it, and a deep name stays readable.
constexpr size_t kTreeWidth = 72;
constexpr size_t kMinNameWidth = 24;

std::string TreeLabel(const OperatorTree::Branch& branch, const std::string& indent) {
  const size_t room = kTreeWidth - std::min(DisplayWidth(indent), kTreeWidth - kMinNameWidth);
  const std::string name = Printable(branch.is_kernel ? ShortKernelName(branch.name) : branch.name);
  return DisplayWidth(name) <= room ? indent + name
                                    : StrCat(indent, FirstColumns(name, room - 1), "…");
}

void AddOperatorTree(const OperatorTree& tree, const TopKernels& top, Report& report) {
  Table& table = report.AddTable("operator_tree", "Operator Tree",
                                 {{"Tree"},
                                  {"Kernel", Style::kIdentifier},
                                  {"Calls"},
                                  {"Dispatches"},
                                  {"Total", Style::kNanoseconds},
                                  {"Percent"},
                                  {"Depth", Style::kPlain, true},
                                  {"Name", Style::kPlain, true},
                                  {"Kernel_Name", Style::kName, true}});
  table.note = "Kernels carry their number in table 0.1. Percent is of the time in this tree.";
  std::map<std::string_view, int64_t> indexes;
  for (const KernelTimes& kernel : top.kernels) indexes.emplace(kernel.name, indexes.size());
  const std::vector<OperatorTree::Branch> branches = tree.Branches();
  const double all = tree.TotalNs();

  struct Pending {
    size_t branch;
    int depth;
    std::string indent;
    std::string indent_below;
  };
  std::vector<Pending> stack = {{0, -1, "", ""}};
  while (!stack.empty()) {
    const Pending line = std::move(stack.back());
    stack.pop_back();
    const OperatorTree::Branch& branch = branches[line.branch];
    for (size_t i = branch.children.size(); i-- > 0;) {
      const bool last = i + 1 == branch.children.size();
      Pending& child = stack.emplace_back(Pending{branch.children[i], line.depth + 1});
      if (line.depth < 0) continue;
      child.indent = line.indent_below + (last ? "└ " : "├ ");
      child.indent_below = line.indent_below + (last ? "  " : "│ ");
    }
    if (line.depth < 0) continue;
    const auto index = branch.is_kernel ? indexes.find(branch.name) : indexes.end();
    const OperatorTree::Totals& totals = *branch.totals;
    table.rows.push_back({TreeLabel(branch, line.indent),
                          index == indexes.end() ? Cell() : Cell(index->second),
                          totals.calls > 0 ? Cell(totals.calls) : Cell(), totals.dispatches,
                          WholeIfExact(totals.weighted_ns), 100 * totals.weighted_ns / all,
                          line.depth, branch.name, branch.is_kernel ? Cell(branch.name) : Cell()});
  }
}

void AddOperatorSummary(const OperatorTree& tree, Report& report) {
  std::vector<const std::pair<const OperatorTree::Path, OperatorTree::Node>*> operators;
  for (const auto& entry : tree.nodes()) {
    if (entry.first.size() > 1) operators.push_back(&entry);
  }
  std::ranges::stable_sort(operators, std::greater(),
                           [](const auto* entry) { return entry->second.totals.weighted_ns; });
  const double all = tree.TotalNs();
  RowWriter rows(report, "operators", "Operator Summary");
  for (const auto* entry : operators) {
    const OperatorTree::Path& path = entry->first;
    const OperatorTree::Totals& totals = entry->second.totals;
    const auto calls = static_cast<double>(totals.calls);
    const auto dispatches = static_cast<double>(totals.dispatches);
    rows.Next()
        .Keep("Operator", Join(std::span(path).subspan(1), "/"))
        .Show("Innermost", path.back(), Style::kName)
        .Show("Location", path.front())
        .Show("Calls", totals.calls > 0 ? Cell(totals.calls) : Cell())
        .Show("Dispatches", totals.dispatches)
        .Keep("Dispatches_Per_Call", dispatches / calls)
        .Keep("Total_GPU", totals.weighted_ns / kNsPerMs)
        .ShowTime("Total", totals.weighted_ns)
        .Show("Pct_Total_GPU", 100 * totals.weighted_ns / all)
        .Keep("Mean_Per_Call", totals.ns / calls / kNsPerMs)
        .Keep("Mean_Per_Dispatch", totals.ns / dispatches / kNsPerMs)
        .Keep("Min_Dispatch", totals.shortest / kNsPerMs)
        .Keep("Max_Dispatch", totals.longest / kNsPerMs)
        .ShowTime("Min", totals.shortest)
        .ShowTime("Max", totals.longest);
  }
  rows.table().note =
      "An operator's figures include those that it calls. Min and Max are of single dispatches.";
}

}  // namespace

void AddOperatorTreeTables(const OperatorTree& tree, const TopKernels& top, Report& report) {
  AddOperatorTree(tree, top, report);
  AddOperatorSummary(tree, report);
}

}  // namespace purlin
