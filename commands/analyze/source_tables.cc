#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/plain_number.h"
#include "commands/analyze/side_by_side.h"
#include "commands/analyze/tables.h"
#include "commands/diagnostics.h"
#include "report/row_writer.h"

namespace purlin {
namespace {

Cell TotalCell(long double total) {
  if (total == std::floor(total) && total < 0x1p63) return static_cast<int64_t>(total);
  return static_cast<double>(total);
}

// Times are always given in nanoseconds. With --time-unit, people see further columns instead.
Table& AddKernelTable(const SourceAnalysis& analysis, const ShownTimeUnit& unit, Report& report) {
  const std::vector<KernelTimes>& kernels = analysis.top.kernels;
  const bool has_ranks = std::ranges::any_of(kernels, [](const auto& k) { return k.ranks > 1; });
  const bool has_counters =
      std::ranges::any_of(kernels, [](const auto& k) { return !std::isnan(k.coverage); });
  RowWriter rows(report, "0.1", "Top Kernels");
  const auto add_time = [&](std::string_view name, auto ns, auto cell_of, bool shown) {
    const bool converts = unit.nanoseconds != 1;
    rows.Show(StrCat(name, "(ns)"), cell_of(ns), Style::kPlain, shown && !converts);
    if (!converts) return;
    rows.Show(StrCat(name, "(", unit.name, ")"), cell_of(ns / unit.nanoseconds), Style::kPlain,
              shown);
  };
  for (const KernelTimes& kernel : kernels) {
    rows.Next().Show("Index", &kernel - kernels.data(), Style::kIdentifier);
    rows.Show("Kernel_Name", kernel.name, Style::kName).Show("Count", kernel.count);
    add_time("Sum", kernel.total, TotalCell, true);
    add_time("Mean", kernel.mean, std::identity(), true);
    add_time("Median", kernel.median, std::identity(), true);
    add_time("Min", kernel.shortest, WholeIfExact, false);
    add_time("Max", kernel.longest, WholeIfExact, false);
    rows.Show("Percent", kernel.percent).Show("Ranks", kernel.ranks, Style::kPlain, has_ranks);
    rows.Show("Counters(%)", kernel.coverage, Style::kPlain, has_counters);
    if (analysis.choice.narrowed) rows.Show("Selected", "");
  }
  // An analysis has at least one kernel, so the table has been added.
  return report.tables.back();
}

void AnnotateKernelTable(const SourceAnalysis& analysis, Table& table) {
  if (analysis.top.timed_under_counters)
    table.note = "Times were taken while counting, which can slow kernels down.";
  if (analysis.choice.narrowed) {
    std::vector<int64_t> indexes;
    for (const PickedKernel& kernel : analysis.choice.kernels) {
      table.rows[kernel.index].back() = "*";
      indexes.push_back(kernel.index);
    }
    if (table.shown_rows != kAllRows && indexes.back() >= table.shown_rows)
      AppendToNote(table, StrCat("Selected: ", ListRanges(indexes), "."));
  }
  for (const std::string& gap : analysis.metric_gaps)
    StrAppend(&table.note, "\nThere are ", gap, ".");
}

Table& AddDispatchTable(const SourceAnalysis& analysis, bool with_timestamps, Report& report) {
  const auto write = [is_bundle = analysis.is_bundle, has_ranks = analysis.has_several_ranks,
                      with_timestamps](const DispatchRecord& dispatch, RowWriter& row) {
    row.Show("Job", TextOrNull(dispatch.job), Style::kPlain, is_bundle)
        .Show("Rank", dispatch.rank, Style::kIdentifier, has_ranks)
        .Show("Dispatch_ID", dispatch.id, Style::kIdentifier)
        .Show("Kernel_Name", dispatch.kernel, Style::kName)
        .Show("GPU_ID", dispatch.gpu, Style::kIdentifier)
        .Show("Duration(ns)", dispatch.duration_ns)
        .Show("Grid_Size", dispatch.grid_size)
        .Show("Workgroup_Size", dispatch.workgroup_size);
    if (!with_timestamps) return;
    const bool timed = dispatch.duration_ns != kNullInt;
    row.Show("Start_Timestamp", dispatch.start_ns, Style::kIdentifier, false)
        .Show("End_Timestamp", timed ? dispatch.start_ns + dispatch.duration_ns : kNullInt,
              Style::kIdentifier, false);
  };
  Table& table = AddStreamedTable(report, "0.2", "Dispatch List", analysis.dispatches,
                                  DispatchRecord(), write);
  table.total_rows = analysis.top.launches;
  return table;
}

void AddHistogramTable(const DurationHistogram& histogram, int64_t kernels, Report& report) {
  Table& table = report.AddTable("duration_histogram", "Launch Durations",
                                 {{"From(ns)"}, {"To(ns)"}, {"Count"}, {"Sum(ns)"}, {"Percent"}});
  table.view = "histogram";
  for (size_t i = 0; i < histogram.bins.size(); ++i) {
    const auto [launches, ns] = histogram.bins[i];
    table.rows.push_back({histogram.edges_ns[i], histogram.edges_ns[i + 1], launches,
                          WholeIfExact(ns), 100 * ns / histogram.total_ns});
  }
  table.note = histogram.bins.empty() ? "The launches were not timed."
                                      : StrCat("Launches of ", Counted(kernels, "kernel"), " in ",
                                               histogram.logarithmic ? "growing" : "equal",
                                               " steps, with their share of the time.");
}

// sysinfo.csv's columns, or what another profiler says about the GPU.
void AddSystemTable(const SourceAnalysis& analysis, const AnalyzeFlags& flags, Report& report) {
  Table& table = report.AddTable("1.1", "System Info", {{"Field"}});
  std::map<std::string, size_t> positions;
  for (const GpuProfile& gpu : analysis.gpus) {
    table.columns.push_back(
        {table.columns.size() == 1 ? "Info" : StrCat("Info (model ", table.columns.size(), ")")});
    for (const auto& [name, value] : gpu.system) {
      const auto [entry, added] = positions.try_emplace(name, table.rows.size());
      if (added) table.rows.emplace_back(analysis.gpus.size() + 1)[0] = name;
      table.rows[entry->second][table.columns.size() - 1] = value;
    }
  }
  const bool asked = !flags.counters.blocks.empty() || flags.only_system;
  table.hidden =
      !analysis.system_wanted || (!asked && (!analysis.has_counters || table.rows.empty()));
}

void AddFactsTable(const GpuProfile& gpu, Report& report) {
  Table& facts =
      report.AddTable("workload_facts", "Workload Facts", {{"Kind"}, {"Name"}, {"Value"}});
  facts.hidden = true;
  for (const auto& [name, value] : gpu.system) facts.rows.push_back({"system", name, value});
  for (const auto& [name, value] : gpu.settings) facts.rows.push_back({"settings", name, value});
  for (const auto& [name, peak] : gpu.peaks) {
    facts.rows.push_back({"peaks", name.substr(0, name.find('_')), ExactNumber(peak)});
  }
}

// "WAITCNT: 7, ALU_DEPENDENCY: 2", the commonest first.
std::string ListStallReasons(const std::map<std::string, int64_t>& reasons) {
  std::vector<std::pair<std::string, int64_t>> sorted(reasons.begin(), reasons.end());
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const auto& reason) { return reason.second; });
  std::string text;
  for (const auto& [reason, count] : sorted)
    StrAppend(&text, text.empty() ? "" : ", ", reason, ": ", count);
  return text;
}

void AddSampleTable(const PcSamples::Profile& samples, int64_t shown_rows, Report& report) {
  const PcSamples::Counts& all = samples.total;
  const bool host_trap = all.issued + all.stalled == 0;
  Table& table = report.AddTable("21.1", "PC Sampling",
                                 {{"source_line", Style::kName, all.source_line.empty()},
                                  {"instruction"},
                                  {"code_object_id", Style::kIdentifier, true},
                                  {"offset"},
                                  {"count"},
                                  {"Percent"},
                                  {"count_issued", Style::kPlain, true},
                                  {"count_stalled", Style::kPlain, host_trap},
                                  {"stall_reason", Style::kProse, host_trap},
                                  {"Kernel_Name", Style::kName}});
  for (const auto& [place, counts] : samples.instructions) {
    const bool stochastic = counts.issued + counts.stalled > 0;
    table.rows.push_back(
        {TextOrNull(counts.source_line), TextOrNull(place.instruction), counts.code_object,
         place.offset == kNullInt ? Cell() : Cell(absl::StrFormat("0x%x", place.offset)),
         counts.samples,
         100.0 * static_cast<double>(counts.samples) / static_cast<double>(all.samples),
         stochastic ? Cell(counts.issued) : Cell(), stochastic ? Cell(counts.stalled) : Cell(),
         TextOrNull(ListStallReasons(counts.stall_reasons)), TextOrNull(place.kernel)});
  }
  table.shown_rows = shown_rows == 0 ? kAllRows : shown_rows;
  if (all.samples == 0) {
    table.note = "There are no samples of these launches.";
  } else if (host_trap) {
    table.note = StrCat(Counted(all.samples, "host-trap sample"), ".");
  } else {
    const std::string reasons = ListStallReasons(all.stall_reasons);
    table.note = StrCat(Counted(all.samples, "stochastic sample"), ", of which ", all.stalled,
                        " stalled", reasons.empty() ? "" : StrCat(" (", reasons, ")"), ".");
  }
}

}  // namespace

ShownTimeUnit TimeUnitOf(const AnalyzeFlags& flags) {
  constexpr auto kUnits =
      std::to_array<ShownTimeUnit>({{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}});
  return kUnits[static_cast<size_t>(flags.time_unit)];
}

void AppendToNote(Table& table, std::string_view sentence) {
  if (!sentence.empty()) StrAppend(&table.note, table.note.empty() ? "" : " ", sentence);
}

Report ReportOfSource(const SourceAnalysis& analysis, const AnalyzeFlags& flags) {
  Report report;
  pb::SourceOutline outline;
  for (const auto& metrics : analysis.metrics) {
    pb::SourceOutline::Model& model = *outline.add_models();
    model.set_name(metrics->model);
    if (!metrics->verdict && metrics->engines.kernels.empty()) continue;
    Table& verdict = AddVerdictTable(*metrics, report);
    verdict.hidden = flags.side_by_side;  // the summary of differences quotes it
    model.set_bottleneck(verdict.rows[0][1].text());
  }
  AddDiagnostics(analysis.diagnostics, report);
  report.warnings = analysis.Warnings();

  const int64_t shown_rows =
      flags.only_dispatches && !flags.kernel_rows_given ? kAllRows : flags.kernel_rows;
  Table& kernels = AddKernelTable(analysis, TimeUnitOf(flags), report);
  kernels.shown_rows = shown_rows;
  kernels.hidden = !flags.counters.explain.empty() || flags.only_system || flags.torch.only_list ||
                   flags.triton.only_list;
  AnnotateKernelTable(analysis, kernels);
  if (analysis.dispatches)
    AddDispatchTable(analysis, flags.counters.per_kernel, report).shown_rows = shown_rows;
  if (analysis.histogram)
    AddHistogramTable(*analysis.histogram, std::ssize(analysis.choice.kernels), report);
  outline.set_system_position(report.tables.size());
  AddSystemTable(analysis, flags, report);
  if (flags.counters.per_kernel) AddFactsTable(analysis.gpus.front(), report);
  if (analysis.operators) AddOperatorTreeTables(*analysis.operators, analysis.top, report);
  for (int i = 0; i < outline.models_size(); ++i) {
    AddMetricTables(analysis.metrics[i], flags, report,
                    flags.side_by_side ? outline.mutable_models(i) : nullptr);
  }
  if (analysis.samples) AddSampleTable(*analysis.samples, flags.sample_rows, report);
  if (!flags.side_by_side) return report;

  outline.set_gpu(analysis.gpus.front().NameInFiles());
  const SourceAnalysis::MeanLaunch mean = analysis.MeanOfChosen();
  outline.set_launches(mean.launches);
  outline.set_mean_launch_ns(mean.ns);
  AttachOutline(outline, report);
  return report;
}

}  // namespace purlin
