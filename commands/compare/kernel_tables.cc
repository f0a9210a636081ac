#include "commands/compare/kernel_tables.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/queue_ticket.h"
#include "base/strings.h"
#include "commands/compare/phrases.h"
#include "report/row_writer.h"

namespace purlin {
namespace {

constexpr int64_t kShownChanges = 15;
constexpr int64_t kShownKernels = 10;
constexpr size_t kFiguresInCell = 6;
// About 15 MB of rows. With more, and several candidates, the tables are streamed.
constexpr int64_t kMaxChangesInMemory = 20'000;

const char* PairedBy(const Rename& rename) {
  return rename.paired_by == Rename::By::kOperator ? "operator and shape" : "family and position";
}

std::string EvidenceText(const KernelChange& kernel) {
  if (kernel.attribution.cause != Attribution::Cause::kNone) return DescribeAttribution(kernel);
  const bool unchanged = kernel.change.verdict == Verdict::kSame && kernel.evidence &&
                         kernel.evidence->figures.empty();
  return unchanged ? "" : DescribeEvidence(kernel, kFiguresInCell);
}

// The changed kernels come first, by the time that they add or save, and then the costliest.
SpilledRows::KeyedRow RowOfChange(const ComparedRun& run, const KernelChange& kernel) {
  const auto time = [](const RunKernel& side) {
    return side.launches > 0 ? Cell(side.per_launch) : Cell();
  };
  const Change& change = kernel.change;
  const std::optional<Rename>& rename = kernel.rename;
  const bool same = change.verdict == Verdict::kSame;
  return {
      {same, same ? -kernel.after.total : -std::abs(kernel.added_ns())},
      {run.name, kernel.name, NameOf(change.verdict), time(kernel.before), time(kernel.after),
       change.percent, change.low, change.high, WholeIfExact(kernel.before.launches),
       WholeIfExact(kernel.after.launches), kernel.added_ns() / 1e6,
       100 * kernel.after.total / run.times.busy(), rename ? Cell(rename->old_name) : Cell(),
       rename ? Cell(PairedBy(*rename)) : Cell(), TextOrNull(EvidenceText(kernel)),
       kernel.before.total / kernel.before.launches, kernel.after.total / kernel.after.launches}};
}

}  // namespace

absl::Status KernelTables::Add(const Comparison& comparison) {
  const ComparedRun& run = *comparison.run;
  names_.push_back(run.name);
  std::vector<SpilledRows::KeyedRow> changes;
  std::vector<SpilledRows::KeyedRow> figures;
  std::vector<SpilledRows::KeyedRow> pairs;
  changes.reserve(comparison.kernels.size());
  for (const KernelChange& kernel : comparison.kernels) {
    changes.push_back(RowOfChange(run, kernel));
    changed_ += kernel.change.verdict != Verdict::kSame ? 1 : 0;
    if (kernel.rename)
      pairs.push_back(
          {.row = {run.name, kernel.old_name(), kernel.name, PairedBy(*kernel.rename)}});
    if (!kernel.evidence) continue;
    for (const ChangedFigure& figure : kernel.evidence->figures) {
      figures.push_back(
          {.row = {run.name, kernel.name, figure.name, FormatFigure(figure.before, figure.unit),
                   FormatFigure(figure.after, figure.unit), figure.change_percent}});
    }
  }
  RETURN_IF_ERROR(changes_.AddBatch(std::move(changes)));
  RETURN_IF_ERROR(figures_.AddBatch(std::move(figures)));
  RETURN_IF_ERROR(pairs_.AddBatch(std::move(pairs)));
  return AddTotals(comparison);
}

absl::Status KernelTables::AddTotals(const Comparison& comparison) {
  size_t bytes = 0;
  const auto times_of = [&](std::string_view name) -> std::vector<double>& {
    auto found = totals_->find(name);
    if (found == totals_->end()) {
      found = totals_->emplace(name, std::vector(candidates_ + 1, kNullDouble)).first;
      bytes += name.size() + sizeof(double) * (candidates_ + 1);
    }
    return found->second;
  };
  for (const KernelChange& kernel : comparison.kernels) {
    if (kernel.before.launches > 0) times_of(kernel.old_name())[0] = kernel.before.total;
    if (kernel.after.launches > 0) times_of(kernel.name)[names_.size()] = kernel.after.total;
  }
  ASSIGN_OR_RETURN(held_.emplace_back(), HoldMemory(static_cast<int64_t>(bytes)));
  return absl::OkStatus();
}

void KernelTables::AddSideBySide(Table& table, bool streamed) {
  std::vector<std::pair<double, const Totals::value_type*>> order;
  order.reserve(totals_->size());
  for (const Totals::value_type& kernel : *totals_) {
    double longest = 0;
    for (const double time : kernel.second) longest = std::fmax(longest, time);
    order.emplace_back(-longest, &kernel);
  }
  std::ranges::stable_sort(order, {}, [](const auto& each) { return each.first; });
  const auto stream = [totals = totals_, order = std::move(order)](const RowSink& sink) {
    for (const auto& [longest, kernel] : order) {
      Row row = {kernel->first};
      row.insert(row.end(), kernel->second.begin(), kernel->second.end());
      if (!sink(row)) break;
    }
    return absl::OkStatus();
  };
  if (streamed) {
    table.stream = stream;
    table.total_rows = std::ssize(*totals_);
    return;
  }
  stream([&](const Row& row) {
    table.rows.push_back(row);
    return true;
  }).IgnoreError();
}

absl::Status KernelTables::AddTo(Report& report, const std::string& baseline,
                                 const std::string& unit) && {
  const bool streamed = candidates_ > 1 && changes_.size() > kMaxChangesInMemory;
  const Column source = {"Source", Style::kPlain, candidates_ == 1};

  Table& kernels =
      report.AddTable("kernels", "Kernel time side by side, " + unit,
                      {{"Kernel_Name", Style::kName}, {"Sum_0(ns)", Style::kNanoseconds}});
  kernels.note = "0 is " + baseline;
  for (size_t i = 1; i <= names_.size(); ++i) {
    kernels.columns.push_back({StrCat("Sum_", i, "(ns)"), Style::kNanoseconds});
    StrAppend(&kernels.note, ", ", i, " is ", names_[i - 1]);
  }
  kernels.note += ".";
  kernels.hidden = candidates_ == 1;
  kernels.shown_rows = kShownKernels;
  AddSideBySide(kernels, streamed);

  Table& changes = report.AddTable("changes", "Kernels, per launch",
                                   {source,
                                    {"Kernel_Name", Style::kName},
                                    {"Verdict"},
                                    {"Before(ns)", Style::kNanoseconds},
                                    {"After(ns)", Style::kNanoseconds},
                                    {"Change(%)", Style::kChange},
                                    {"Low(%)", Style::kChange, true},
                                    {"High(%)", Style::kChange, true},
                                    {"Launches_Before", Style::kPlain, true},
                                    {"Launches_After", Style::kPlain, true},
                                    {"Total_Change(ms)", Style::kChange},
                                    {"Share(%)"},
                                    {"Was", Style::kName, true},
                                    {"Paired_By", Style::kPlain, true},
                                    {"Evidence", Style::kProse, true},
                                    {"Mean_Before(ns)", Style::kNanoseconds, true},
                                    {"Mean_After(ns)", Style::kNanoseconds, true}});
  changes.note =
      "Before and After are trimmed means, so they can differ from sum over count: each rank's "
      "slowest few launches are cut down to the next slowest, and with steps, set-up is left out.";
  Table& figures = report.AddTable("evidence", "Evidence, for a mean launch",
                                   {source,
                                    {"Kernel_Name", Style::kName},
                                    {"Figure"},
                                    {"Before"},
                                    {"After"},
                                    {"Change(%)", Style::kChange}});
  Table& pairs = report.AddTable(
      "renamed", "Kernels paired under another name",
      {source, {"Was", Style::kName}, {"Kernel_Name", Style::kName}, {"Paired_By"}});
  changes.shown_rows = std::clamp<int64_t>(changed_ + 3, kShownKernels, kShownChanges);
  figures.shown_rows = pairs.shown_rows = kShownChanges;
  for (const auto& [table, rows] :
       {std::pair(&changes, &changes_), {&figures, &figures_}, {&pairs, &pairs_}}) {
    table->hidden = rows->size() == 0;
    RETURN_IF_ERROR(std::move(*rows).MoveInto(*table, streamed && !table->hidden));
  }
  return absl::OkStatus();
}

}  // namespace purlin
