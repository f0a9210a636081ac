#include <algorithm>
#include <array>
#include <set>

#include "base/strings.h"
#include "commands/report/cells.h"
#include "commands/report/tables.h"

namespace purlin {
namespace {

constexpr int64_t kShownRanks = 16;

struct TimelinePart {
  std::string_view type;  // TraceLens' name
  std::string_view label;
  int64_t (*of)(const pb::Timeline&);
};

using Timeline = const pb::Timeline&;
constexpr std::array<TimelinePart, 8> kParts = {{
    {"computation_time", "compute", [](Timeline t) { return t.compute_ns(); }},
    {"exposed_comm_time", "exposed communication",
     [](Timeline t) { return t.exposed_communication_ns(); }},
    {"exposed_memcpy_time", "exposed copies", [](Timeline t) { return t.exposed_copy_ns(); }},
    {"busy_time", "busy", [](Timeline t) { return t.busy_ns(); }},
    {"idle_time", "idle", [](Timeline t) { return t.elapsed_ns() - t.busy_ns(); }},
    {"total_time", "total", [](Timeline t) { return t.elapsed_ns(); }},
    {"total_comm_time", "all communication", [](Timeline t) { return t.communication_ns(); }},
    {"total_memcpy_time", "all copies", [](Timeline t) { return t.copy_ns(); }},
}};

void AddPart(RowWriter& rows, const TimelinePart& part, const pb::Timeline& timeline) {
  const auto time = static_cast<double>(part.of(timeline));
  rows.Keep("type", part.type)
      .Keep("time ms", time / 1e6)
      .Keep("percent", 100 * time / static_cast<double>(timeline.elapsed_ns()))
      .Show("Part", part.label)
      .ShowTime("Time(ns)", time)
      .Show("Share(%)", 100 * time / static_cast<double>(timeline.elapsed_ns()));
}

std::string NoteOnTimeline(const TraceAnalysis& trace) {
  const OperatorProfile& profile = trace.profile;
  std::vector<std::string> sentences;
  if (profile.ranks.size() > 1) sentences.emplace_back("Times are added over the ranks.");
  const auto has_gpus = [](const RankTime& rank) { return !rank.by_gpu.empty(); };
  if (std::ranges::any_of(profile.ranks, has_gpus)) {
    sentences.emplace_back(
        "A rank's GPUs are taken together, so one's kernels hide another's communication and idle "
        "time; --table gpu_timeline_by_gpu has each apart.");
  }
  if (const LaunchTotal& left_out = profile.totals.coverage[kLeftOut]; left_out.count > 0) {
    sentences.push_back(StrCat(
        "Left out, unless --include_unlinked_kernels: ", Counted(left_out.count, "GPU event"),
        " of ", HumanDuration(left_out.total), " launched before the recording."));
  }
  if (std::ranges::count(profile.ranks, Rank::Timing::kUnderCounters, &RankTime::timing) > 0) {
    sentences.emplace_back("These times are from a counter pass, which spreads kernels out.");
  }
  if (trace.steps.steps.empty() && trace.steps.partial_steps > 0) {
    sentences.emplace_back("There is no table of steps, since the trace holds no step whole.");
  }
  return Join(sentences, " ");
}

void AddWhole(const TraceAnalysis& trace, Report& report) {
  const OperatorProfile& profile = trace.profile;
  std::set<std::string> gpus;
  for (const RankTime& rank : profile.ranks) gpus.insert(rank.gpu);
  gpus.erase("");
  const int64_t ranks = std::ssize(profile.ranks);
  std::string title = "GPU Timeline";
  if (ranks > 1) StrAppend(&title, " of ", Counted(ranks, "Rank"));
  if (!gpus.empty()) StrAppend(&title, " on ", ListSome(std::vector(gpus.begin(), gpus.end()), 3));
  RowWriter rows(report, "gpu_timeline", title);
  rows.table().note = NoteOnTimeline(trace);
  for (const TimelinePart& part : kParts) {
    AddPart(rows.Next(), part, profile.timeline);
    ShowSpread(rows, profile.SpreadOf(part.of), profile.ComparableRanks());
  }
}

void AddRanks(const OperatorProfile& profile, Report& report) {
  RowWriter rows(report, "rank_timelines", "Timeline by Rank");
  rows.table().hidden = profile.ranks.size() < 2;
  rows.table().shown_rows = kShownRanks;
  const bool has_hosts =
      std::ranges::any_of(profile.ranks, [](const RankTime& rank) { return !rank.host.empty(); });
  for (const RankTime& rank : profile.ranks) {
    rows.Next();
    if (!rank.job.empty()) rows.Show("Job", rank.job);
    rows.Show("Rank", rank.rank, Style::kIdentifier);
    rows.Show("Host", TextOrNull(rank.host), Style::kPlain, has_hosts)
        .Keep("GPU", TextOrNull(rank.gpu));
    if (rank.timing == Rank::Timing::kNone) continue;
    const pb::Timeline& timeline = rank.timeline;
    rows.Show("Kernels", rank.launches)
        .ShowTime("Compute(ns)", timeline.compute_ns())
        .ShowTime("Exposed_Comm(ns)", timeline.exposed_communication_ns())
        .ShowTime("Exposed_Copies(ns)", timeline.exposed_copy_ns())
        .ShowTime("Idle(ns)", timeline.elapsed_ns() - timeline.busy_ns())
        .ShowTime("Total(ns)", timeline.elapsed_ns());
  }
}

void AddGpus(const OperatorProfile& profile, Report& report) {
  RowWriter rows(report, "gpu_timeline_by_gpu", "Timeline by GPU");
  rows.table().hidden = true;
  for (const RankTime& rank : profile.ranks) {
    for (const auto& [gpu, timeline] : rank.by_gpu) {
      for (const TimelinePart& part : kParts) {
        rows.Next();
        if (!rank.job.empty()) rows.Show("Job", rank.job);
        rows.Show("Rank", rank.rank, Style::kIdentifier).Show("GPU", gpu, Style::kIdentifier);
        AddPart(rows, part, timeline);
      }
    }
  }
}

void AddCoverage(const OperatorProfile& profile, Report& report) {
  constexpr std::array<std::string_view, kCoverages> kNames = {
      "shapes and a model", "shapes", "operator", "kernel name", "communication", "left out"};
  RowWriter rows(report, "coverage", "What Is Known About the Kernels");
  rows.table().hidden = true;
  double counted = 0;
  for (size_t i = 0; i < kLeftOut; ++i) counted += profile.totals.coverage[i].total;
  for (size_t i = 0; i < kCoverages; ++i) {
    const LaunchTotal& part = profile.totals.coverage[i];
    rows.Next()
        .Show("Known", kNames[i])
        .Show("Count", part.count)
        .ShowTime("Sum(ns)", part.total)
        .Show("Percent", i == kLeftOut ? Cell() : Cell(100 * part.total / counted));
  }
}

}  // namespace

void AddTimelineTables(const TraceAnalysis& trace, Report& report) {
  AddWhole(trace, report);
  AddRanks(trace.profile, report);
  AddGpus(trace.profile, report);
  AddCoverage(trace.profile, report);
}

}  // namespace purlin
