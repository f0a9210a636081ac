#include <algorithm>
#include <functional>
#include <numeric>

#include "base/strings.h"
#include "commands/report/cells.h"
#include "commands/report/tables.h"

namespace purlin {
namespace {

constexpr std::string_view kTopOfTree = "range_tree_top";
constexpr int64_t kShownTreeRows = 40;
constexpr int64_t kShownRanges = 15;

// `noun` is "Range" or "Operator".
Table& AddTree(std::string_view id, std::string_view title, std::string_view noun,
               std::span<const SpanTime> tree, Report& report) {
  Table& table = report.AddTable(std::string(id), std::string(title),
                                 {{StrCat("Nested_", noun)},
                                  {.name = std::string(noun), .hidden = true},
                                  {.name = "Path", .hidden = true},
                                  {.name = "Depth", .hidden = true},
                                  {"Calls"},
                                  {"Host(ns)", Style::kNanoseconds},
                                  {"Kernels"},
                                  {"Sum(ns)", Style::kNanoseconds},
                                  {"Self(ns)", Style::kNanoseconds},
                                  {"Percent"}});
  table.shown_rows = kShownTreeRows;
  table.note =
      "Sum is the GPU time of what a row and those within it launched; Self leaves out the "
      "latter. Host is how long it was open on the CPU.";
  for (const SpanTime& span : tree) {
    const bool outside = span.depth == 0;
    table.rows.push_back(
        {outside ? StrCat("(outside any ", Lower(noun), ")")
                 : StrCat(std::string(size_t{2} * (span.depth - 1), ' '), span.name),
         outside ? Cell() : Cell(span.name), outside ? Cell() : Cell(span.path), span.depth,
         span.calls > 0 ? Cell(span.calls) : Cell(),
         span.host.count > 0 ? WholeIfExact(span.host.weighted) : Cell(), span.within.count,
         WholeIfExact(span.within.weighted), WholeIfExact(span.self.weighted), span.percent});
  }
  return table;
}

// The costliest rows of a tree are a tree too, since no row costs more than its parent.
void AddTopOfTree(std::span<const SpanTime> tree, size_t max_rows, Report& report) {
  std::vector<size_t> order(tree.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return tree[i].within.weighted; });
  order.resize(std::min(max_rows, tree.size()));
  std::ranges::sort(order);
  std::vector<SpanTime> top;
  top.reserve(order.size());
  for (const size_t i : order) top.push_back(tree[i]);
  Table& table = AddTree(kTopOfTree, "Time by Nested Range", "Range", top, report);
  table.note = StrCat("The costliest ", top.size(), " of ", Counted(std::ssize(tree), "row"), ". ",
                      table.note);
}

Table& AddKernelsByRange(std::span<const RangeKernel> kernels, Report& report) {
  Table& table = report.AddTable("ranges", "Kernels by Innermost Range",
                                 {{"Range"},
                                  {"Kernel_Name", Style::kName},
                                  {"Count"},
                                  {"Sum(ns)", Style::kNanoseconds},
                                  {"Mean(ns)", Style::kNanoseconds},
                                  {"Percent"}});
  table.shown_rows = kShownRanges;
  double total = 0;
  for (const RangeKernel& each : kernels) total += each.time.weighted;
  for (const auto& [range, kernel, time] : kernels) {
    table.rows.push_back({TextOrNull(range), kernel, time.count, WholeIfExact(time.weighted),
                          time.plain / static_cast<double>(time.count),
                          100 * time.weighted / total});
  }
  return table;
}

}  // namespace

void AddOperatorTree(const TraceAnalysis& trace, Report& report) {
  if (!HasWork(trace.operator_tree)) return;
  AddTree("operator_tree", "Operator Call Tree", "Operator", trace.operator_tree, report).hidden =
      true;
}

void AddModuleTree(const TraceAnalysis& trace, Report& report) {
  if (!HasWork(trace.module_tree)) return;
  RowWriter rows(report, "module_tree", "Time by Module");
  rows.table().hidden = true;
  rows.table().note =
      "Sum is the time of the kernels of a module and those within it; Self leaves out the latter. "
      "Backward is a part of Sum. Calls and Host are of the module's forward().";
  for (const SpanTime& module : trace.module_tree) {
    const bool outside = module.depth == 0;
    const std::string name = outside ? "(outside any module)" : module.name;
    rows.Next()
        .Show("Nested_Module",
              std::string(outside ? 0 : size_t{2} * (module.depth - 1), ' ') + name)
        .Keep("Module", name)
        .Keep("Path", TextOrNull(module.path))
        .Keep("Depth", module.depth)
        .Show("Calls", module.calls > 0 ? Cell(module.calls) : Cell())
        .ShowTime("Host(ns)", module.calls > 0 ? module.host.weighted : kNullDouble)
        .Show("Kernels", module.within.count)
        .ShowTime("Sum(ns)", module.within.weighted)
        .ShowTime("Self(ns)", module.self.weighted)
        .ShowTime("Backward(ns)", module.backward.weighted)
        .Show("Percent", module.percent);
  }
}

void AddRangeTables(const TraceAnalysis& trace, const ReportOptions& options, Report& report) {
  const std::vector<SpanTime>& tree = trace.range_tree;
  const auto is_label = [](const SpanTime& span) {
    return span.depth > 0 && span.name != kStepLabel;
  };
  const bool has_labels = HasWork(tree) && std::ranges::any_of(tree, is_label);
  // The tables of operators take much of the screen.
  const bool has_operators = trace.coverage.operator_percent > 0;
  const size_t max_rows = has_operators ? 12 : 30;
  const auto is_top = [](const std::string& id) { return EqualsIgnoringCase(id, kTopOfTree); };
  const bool shows_top = options.tables.empty() ? has_labels && tree.size() > max_rows
                                                : std::ranges::any_of(options.tables, is_top);
  if (shows_top) AddTopOfTree(tree, max_rows, report);
  AddTree("range_tree", "Time by Nested Range", "Range", tree, report).hidden =
      !has_labels || shows_top;
  AddKernelsByRange(trace.range_kernels, report).hidden = !has_labels || has_operators;
}

}  // namespace purlin
