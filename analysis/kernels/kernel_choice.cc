#include "analysis/kernels/kernel_choice.h"

#include "analysis/kernels/launch_filter.h"

namespace purlin {
namespace {

void InsertColumn(Table& table, size_t place, Column column,
                  const std::function<Cell(size_t)>& cell_of_row) {
  const auto offset = static_cast<ptrdiff_t>(place);
  table.columns.insert(table.columns.begin() + offset, std::move(column));
  for (size_t i = 0; i < table.rows.size(); ++i)
    table.rows[i].insert(table.rows[i].begin() + offset, cell_of_row(i));
}

void ShowTimesIn(const TimeUnit& unit, const TopKernels& top, Table& table) {
  Report other;
  const Table& converted = AddTopKernelsTable(top, other, unit.name, unit.nanoseconds);
  for (size_t i = table.columns.size(); i-- > 0;) {
    if (converted.columns[i].name == table.columns[i].name) continue;
    table.columns[i].hidden = true;
    InsertColumn(table, i + 1, converted.columns[i],
                 [&](size_t row) { return converted.rows[row][i]; });
  }
}

}  // namespace

absl::StatusOr<LaunchChoice> ChooseKernels(const Survey& survey, const Flags& flags) {
  ASSIGN_OR_RETURN(const std::vector<bool> picked,
                   PickKernels(flags.Texts("kernel"), survey.KernelNames()));
  const bool by_operator = flags.Has("torch-operator") || flags.Has("triton-operator");
  const std::set<std::string> launched = survey.operators.Kernels();
  LaunchChoice choice = {.keeps = survey.keeps, .narrowed = by_operator || flags.Has("kernel")};
  for (size_t i = 0; i < picked.size(); ++i) {
    const KernelTimes& kernel = survey.top.kernels[i];
    if (!picked[i] || (by_operator && !launched.contains(kernel.name))) continue;
    choice.kernels.push_back({static_cast<int64_t>(i), kernel.name, kernel.percent});
  }
  if (choice.kernels.empty())
    return NotFound("the chosen operators launch none of the kernels that the other filters keep");
  return choice;
}

Table& AddKernelTable(const TopKernels& top, const LaunchChoice& choice, const Flags& flags,
                      int64_t shown_rows, Report& report) {
  Table& table = AddTopKernelsTable(top, report);
  table.shown_rows = shown_rows;
  if (const TimeUnit unit = TimeUnit::Of(flags); unit.nanoseconds != 1)
    ShowTimesIn(unit, top, table);
  if (!choice.narrowed) return table;
  InsertColumn(table, table.columns.size(), {"Selected"}, [](size_t) { return ""; });
  std::vector<int64_t> indexes;
  for (const PickedKernel& kernel : choice.kernels) {
    table.rows[kernel.index].back() = "*";
    indexes.push_back(kernel.index);
  }
  if (shown_rows != kAllRows && indexes.back() >= shown_rows) {
    StrAppend(&table.note, table.note.empty() ? "" : " ", "Selected: ", ListRanges(indexes), ".");
  }
  return table;
}

}  // namespace purlin
