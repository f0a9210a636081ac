#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <string_view>
#include <utility>

#include "commands/report/cells.h"
#include "commands/report/tables.h"

namespace purlin {
namespace {

// With less idle time than this, its causes are not worth their lines on the screen. By judgement.
constexpr double kMinShownIdleShare = 0.1;

// In the order of IdleCauses::IdleCause.
constexpr std::array<std::pair<std::string_view, std::string_view>, IdleCauses::kCount> kIdleTexts =
    {{{"input", "the host waited for the data loader"},
      {"allocator", "the host allocated or freed memory"},
      {"sync", "the host was in a synchronising call"},
      {"copy", "the host was in a call that copies"},
      {"launch", "the host ran operators and launch calls"},
      {"host", "the host ran other code"},
      {"queued", "the next work was launched, and had not started"},
      {"unknown", "the trace lacks the next launch call"}}};

}  // namespace

void AddIdleCauses(const TraceAnalysis& trace, Report& report) {
  const IdleCauses& idle = trace.idle;
  const double total = idle.total_ns();
  if (idle.ns[IdleCauses::kUnknown] == total) return;
  RowWriter rows(report, "idle_causes", "Idle Time by Cause");
  rows.table().hidden =
      total < kMinShownIdleShare * static_cast<double>(trace.profile.timeline.elapsed_ns());
  std::array<size_t, IdleCauses::kCount> order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t cause) { return idle.ns[cause]; });
  for (const size_t cause : order) {
    if (idle.ns[cause] == 0) break;
    rows.Next()
        .Show("Cause", kIdleTexts[cause].first)
        .ShowTime("Idle(ns)", idle.ns[cause])
        .Show("Percent", 100 * idle.ns[cause] / total)
        .Show("Meanwhile", kIdleTexts[cause].second);
  }
}

void AddMemoryTable(const TraceAnalysis& trace, Report& report) {
  RowWriter rows(report, "memory", "Peak GPU Memory");
  rows.table().shown_rows = kShownReportRows;
  for (const MemoryPeak& peak : trace.memory) {
    rows.Next();
    if (!peak.job.empty()) rows.Show("Job", peak.job);
    rows.Show("Rank", peak.rank, Style::kIdentifier)
        .Show("GPU", peak.gpu, Style::kIdentifier)
        .Show("Peak_Bytes", peak.allocated_bytes)
        .Show("Reserved_Bytes", peak.reserved_bytes);
  }
}

void AddCallStacks(const TraceAnalysis& trace, Report& report) {
  RowWriter rows(report, "call_stacks", "Time by Python Call Stack");
  rows.table().hidden = true;
  rows.table().note =
      "Function is the innermost one outside PyTorch. JSON and CSV have the whole Call_Stack.";
  for (const CallStackTime& row : trace.call_stacks) {
    rows.Next()
        .Show("Function", TextOrNull(row.function))
        .Show("Innermost", TextOrNull(row.innermost))
        .Keep("Call_Stack", TextOrNull(row.stack))
        .Show("Backward", row.backward)
        .Show("Kernels", row.kernels.count)
        .ShowTime("Sum(ns)", row.kernels.weighted)
        .Show("Percent", row.percent);
  }
}

}  // namespace purlin
