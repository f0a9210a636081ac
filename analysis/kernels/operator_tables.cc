#include <algorithm>
#include <span>

#include "analysis/kernels/operator_tree.h"
#include "base/utf8.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

constexpr double kNsPerMs = 1e6;
constexpr size_t kTreeWidth = 72;
constexpr size_t kNarrowestName = 24;

// A line of the drawn tree: a calling line, an operator or a kernel.
struct Branch {
  std::string name;
  const OperatorTree::Totals* totals;
  bool is_kernel = false;
  std::vector<size_t> children;
};

// The first is the root above all calling lines. Children are sorted by time.
std::vector<Branch> BranchesOf(const std::map<OperatorTree::Path, OperatorTree::Node>& nodes) {
  std::vector<Branch> branches(1);
  std::vector<size_t> open = {0};  // a path comes right before those that it starts
  for (const auto& [path, node] : nodes) {
    open.resize(path.size());
    branches[open.back()].children.push_back(branches.size());
    open.push_back(branches.size());
    branches.push_back({path.back(), &node.totals});
    for (const auto& [kernel, totals] : node.kernels) {
      branches[open.back()].children.push_back(branches.size());
      branches.push_back({kernel, &totals, true});
    }
  }
  for (Branch& branch : branches) {
    std::ranges::stable_sort(branch.children, std::greater(),
                             [&](size_t child) { return branches[child].totals->weighted_ns; });
  }
  return branches;
}

std::string Label(const Branch& branch, const std::string& lead) {
  const size_t room = kTreeWidth - std::min(DisplayWidth(lead), kTreeWidth - kNarrowestName);
  const std::string name = Printable(branch.is_kernel ? ShortKernelName(branch.name) : branch.name);
  return DisplayWidth(name) <= room ? lead + name : StrCat(lead, FirstColumns(name, room - 1), "…");
}

}  // namespace

double OperatorTree::AllTime() const {
  double all = 0;
  for (const auto& [path, node] : nodes_) all += path.size() == 1 ? node.totals.weighted_ns : 0;
  return all;
}

void OperatorTree::AddTree(const std::vector<std::string>& kernels, Report& report) const {
  Table& table = report.AddTable("operator_tree", "Operator Tree",
                                 {{"Tree"},
                                  {"Kernel", Style::kIdentifier},
                                  {"Calls"},
                                  {"Dispatches"},
                                  {"Total", Style::kNanoseconds},
                                  {"Percent"},
                                  {"Depth", Style::kPlain, true},
                                  {"Name", Style::kPlain, true}});
  table.note = "Kernels carry their number in table 0.1. Percent is of the time in this tree.";
  std::map<std::string_view, int64_t> indexes;
  for (const std::string& kernel : kernels) indexes.emplace(kernel, indexes.size());
  const std::vector<Branch> branches = BranchesOf(nodes_);
  const double all = AllTime();

  struct Pending {
    size_t branch;
    int depth;
    std::string lead;
    std::string lead_below;
  };
  std::vector<Pending> stack = {{0, -1, "", ""}};
  while (!stack.empty()) {
    const Pending line = std::move(stack.back());
    stack.pop_back();
    const Branch& branch = branches[line.branch];
    for (size_t i = branch.children.size(); i-- > 0;) {
      const bool last = i + 1 == branch.children.size();
      Pending& child = stack.emplace_back(Pending{branch.children[i], line.depth + 1});
      if (line.depth < 0) continue;
      child.lead = line.lead_below + (last ? "└ " : "├ ");
      child.lead_below = line.lead_below + (last ? "  " : "│ ");
    }
    if (line.depth < 0) continue;
    const auto index = branch.is_kernel ? indexes.find(branch.name) : indexes.end();
    const Totals& totals = *branch.totals;
    table.rows.push_back({Label(branch, line.lead),
                          index == indexes.end() ? Cell() : Cell(index->second),
                          totals.calls > 0 ? Cell(totals.calls) : Cell(), totals.dispatches,
                          WholeIfExact(totals.weighted_ns), 100 * totals.weighted_ns / all,
                          line.depth, branch.name});
  }
}

void OperatorTree::AddSummary(Report& report) const {
  constexpr bool kHidden = true;
  Table& table = report.AddTable("operators", "Operator Summary",
                                 {{"Operator", Style::kPlain, kHidden},
                                  {"Innermost", Style::kName},
                                  {"Location"},
                                  {"Calls"},
                                  {"Dispatches"},
                                  {"Dispatches_Per_Call", Style::kPlain, kHidden},
                                  {"Total_GPU", Style::kPlain, kHidden},
                                  {"Total", Style::kNanoseconds},
                                  {"Pct_Total_GPU"},
                                  {"Mean_Per_Call", Style::kPlain, kHidden},
                                  {"Mean_Per_Dispatch", Style::kPlain, kHidden},
                                  {"Min_Dispatch", Style::kPlain, kHidden},
                                  {"Max_Dispatch", Style::kPlain, kHidden},
                                  {"Min", Style::kNanoseconds},
                                  {"Max", Style::kNanoseconds}});
  table.note =
      "An operator's figures include those that it calls. Min and Max are of single dispatches.";
  const double all = AllTime();
  for (const auto& [path, node] : nodes_) {
    if (path.size() == 1) continue;
    const Totals& totals = node.totals;
    const auto calls = static_cast<double>(totals.calls);
    const auto dispatches = static_cast<double>(totals.dispatches);
    table.rows.push_back({Join(std::span(path).subspan(1), "/"), path.back(), path.front(),
                          totals.calls > 0 ? Cell(totals.calls) : Cell(), totals.dispatches,
                          dispatches / calls, totals.weighted_ns / kNsPerMs,
                          WholeIfExact(totals.weighted_ns), 100 * totals.weighted_ns / all,
                          totals.ns / calls / kNsPerMs, totals.ns / dispatches / kNsPerMs,
                          totals.shortest / kNsPerMs, totals.longest / kNsPerMs,
                          WholeIfExact(totals.shortest), WholeIfExact(totals.longest)});
  }
  const size_t total = *table.FindColumn("Total");
  std::ranges::stable_sort(table.rows, std::greater(),
                           [&](const Row& row) { return row[total].number(); });
}

void OperatorTree::AddTables(const std::vector<std::string>& kernels, Report& report) const {
  AddTree(kernels, report);
  AddSummary(report);
  if (too_deep_) {
    report.warnings.push_back(StrCat("operators nest more than ", kDeepest,
                                     " deep; deeper ones count in their ancestor at that depth"));
  }
}

}  // namespace purlin
