#include "commands/diagnose/diagnosis_tables.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "base/strings.h"
#include "commands/diagnose/finding_leads.h"
#include "commands/diagnose/finding_text.h"
#include "report/row_writer.h"

namespace purlin {
namespace {

// So that one job's diagnosis fits on a screen.
constexpr int64_t kShownFindings = 5;
constexpr size_t kExplainedFindings = 3;
constexpr int64_t kShownKinds = 4;
constexpr double kMinExplainedShare = 0.02;

constexpr auto kVerdictNames =
    std::to_array<std::string_view>({"healthy", "findings", "inconclusive"});

std::string_view CauseName(const StepFinding& finding) {
  return kStepCauseNames[static_cast<size_t>(finding.cause)];
}
std::string_view PhaseName(const Diagnosis& phase) {
  return kServingPhaseNames[static_cast<size_t>(phase.load.phase)];
}

// Of a job, or of one of its phases.
RowWriter& NextRowOf(const Diagnosis& job, const Diagnosis& part, RowWriter& rows) {
  rows.Next();
  if (!job.job.empty()) rows.Show("Job", job.job);
  return &part == &job ? rows : rows.Show("Phase", PhaseName(part));
}

// Of a job or a phase.
void KeepOutcome(const Diagnosis& part, RowWriter& rows) {
  rows.Keep("All_Fixes_Gain(ms)", part.joint_gain_ns / 1e6)
      .Keep("Verdict_Text", VerdictOfDiagnosis(part))
      .Keep("Replay_Fits",
            std::abs(part.replay_error_percent) <= Diagnosis::kMaxReplayErrorPercent &&
                part.gaps.broken_cycles == 0);
}

void AddStepTable(std::span<const Diagnosis> jobs, Report& report) {
  RowWriter rows(report, "step", "Step");
  for (const Diagnosis& job : jobs) {
    NextRowOf(job, job, rows)
        .Show("Step(ms)", job.step_ns / 1e6)
        .Show("Steps", job.steps)
        .Show("Ranks", job.ranks)
        .Show("TFLOP", job.flops / 1e12)
        .Show("MFU(%)", job.mfu_percent)
        .Show("Replay_Error(%)", job.replay_error_percent)
        .Keep("Verdict", kVerdictNames[static_cast<size_t>(job.verdict)]);
    KeepOutcome(job, rows);
    const bool has_tied_ranks = job.ranks > 1 && !job.gaps.untied_ranks;
    rows.Keep("Marked_Steps", !job.gaps.no_steps)
        .Keep("Has_Dependencies",
              !job.gaps.under_counters && (!job.gaps.no_calls || has_tied_ranks));
  }
}

// Returns how many of the rows are 1% of the step or more.
int64_t WriteCriticalPath(const Diagnosis& job, const Diagnosis& part, RowWriter& rows) {
  std::array<size_t, kTimeKinds> kinds;
  std::iota(kinds.begin(), kinds.end(), 0);
  std::ranges::stable_sort(kinds, std::greater(), [&](size_t i) { return part.critical_ns[i]; });
  int64_t notable = 0;
  for (const size_t kind : kinds) {
    if (part.critical_ns[kind] <= 0) continue;
    const double percent = 100 * part.critical_ns[kind] / part.step_ns;
    notable += percent >= 1 ? 1 : 0;
    NextRowOf(job, part, rows)
        .Show("Kind", kTimeKindNames[kind])
        .Show("Time(ms)", part.critical_ns[kind] / 1e6)
        .Show("Percent", percent);
  }
  return notable;
}

void AddCriticalPath(std::span<const Diagnosis> jobs, Report& report) {
  RowWriter rows(report, "critical_path", "Critical path");
  int64_t shown = 0;
  for (const Diagnosis& job : jobs)
    shown = std::min(kShownKinds, WriteCriticalPath(job, job, rows));
  if (jobs.size() == 1 && shown + 1 < rows.size()) rows.table().shown_rows = shown;
}

// It is there even without rows, for scripts.
Table& AddFindingsTable(std::string id, std::string title, bool bundle, Report& report) {
  Table& table = report.AddTable(std::move(id), std::move(title),
                                 {{"Job", Style::kPlain, !bundle},
                                  {"Cause"},
                                  {"Subject", Style::kName},
                                  {"Rank", Style::kIdentifier},
                                  {"Gain(ms)"},
                                  {"Gain(%)"}});
  for (const char* name : {"Host", "Module", "Python", "Evidence", "Advice", "Title"}) {
    table.columns.push_back({name, Style::kPlain, true});
  }
  return table;
}

Row RowOfFinding(const StepFinding& finding, const std::string& job, const Diagnosis& part) {
  const TimeLabel source = finding.subjects.empty() ? TimeLabel() : finding.subjects[0];
  return {TextOrNull(job),
          CauseName(finding),
          SubjectOfFinding(finding),
          finding.ranks.size() == 1 ? Cell(finding.ranks[0]) : Cell(),
          finding.gain_ns / 1e6,
          100 * finding.gain_ns / part.step_ns,
          TextOrNull(finding.hosts.size() == 1 ? finding.hosts[0] : ""),
          TextOrNull(source.module),
          TextOrNull(source.python),
          EvidenceOfFinding(finding, part.gaps),
          AdviceOnFinding(finding, part.gaps),
          TitleOfFinding(finding, part.gaps)};
}

void AddFindingRows(std::span<const Diagnosis> jobs, Report& report) {
  const bool bundle = !jobs[0].job.empty();
  Table& table = AddFindingsTable("findings", "Findings", bundle, report);
  for (const Diagnosis& job : jobs) {
    for (const StepFinding& finding : job.findings)
      table.rows.push_back(RowOfFinding(finding, job.job, job));
  }
  // The phases of one server take the room.
  table.hidden = table.rows.empty() || (!bundle && jobs[0].phases.size() > 1);
  if (!bundle) table.shown_rows = kShownFindings;
}

void AddPhaseTables(std::span<const Diagnosis> jobs, Report& report) {
  if (std::ranges::all_of(jobs, [](const Diagnosis& job) { return job.phases.empty(); })) return;
  RowWriter phases(report, "phases", "Serving phases");
  for (const Diagnosis& job : jobs) {
    for (const Diagnosis& phase : job.phases) {
      const ServingLoad& load = phase.load;
      NextRowOf(job, phase, phases)
          .Show("Steps", phase.steps)
          .Show("Time(%)", 100 * load.time_share)
          .Show("Step(ms)", phase.step_ns / 1e6)
          .Show("Batch", WholeIfExact(load.requests))
          .Keep("Min_Batch", load.min_requests)
          .Keep("Max_Batch", load.max_requests)
          .Show("Prefill_Tokens", WholeIfExact(load.prefill_tokens))
          .Show("Decode_Tokens", WholeIfExact(load.decode_tokens))
          .Show("Tokens/s", phase.TokensPerSecond())
          .Keep("MFU(%)", phase.mfu_percent)
          .Show("Verdict", kVerdictNames[static_cast<size_t>(phase.verdict)])
          .Keep("TFLOP", phase.flops / 1e12)
          .Keep("Replay_Error(%)", phase.replay_error_percent);
      KeepOutcome(phase, phases);
    }
  }
  Table& findings =
      AddFindingsTable("phase_findings", "Findings by phase", !jobs[0].job.empty(), report);
  findings.columns.insert(findings.columns.begin() + 1, {"Phase"});
  findings.hidden = true;
  RowWriter paths(report, "phase_critical_path", "Critical path by phase");
  paths.table().hidden = true;
  for (const Diagnosis& job : jobs) {
    for (const Diagnosis& phase : job.phases) {
      for (const StepFinding& finding : phase.findings) {
        Row& row = findings.rows.emplace_back(RowOfFinding(finding, job.job, phase));
        row.insert(row.begin() + 1, PhaseName(phase));
      }
      WriteCriticalPath(job, phase, paths);
    }
  }
}

// Both have the rows of each job, and then those of its phases.
void AddLeadsAndLimits(std::span<const Diagnosis> jobs, Report& report) {
  Table& leads = report.AddTable(
      "finding_leads", "What each finding is about",
      {{"Job"}, {"Phase"}, {"Finding", Style::kIdentifier}, {"Kind"}, {"Name", Style::kName}});
  Table& limits = report.AddTable("diagnosis_limits", "What the source cannot show",
                                  {{"Job"}, {"Phase"}, {"Text", Style::kProse}});
  leads.hidden = limits.hidden = true;
  const auto add = [&](const Diagnosis& job, const Diagnosis& part, const Cell& phase) {
    for (size_t i = 0; i < part.findings.size(); ++i) {
      for (const FindingLead& lead : LeadsOfFinding(part.findings[i]))
        leads.rows.push_back({TextOrNull(job.job), phase, i + 1, lead.kind, lead.name});
    }
    for (const std::string& limit : LimitsOfDiagnosis(part))
      limits.rows.push_back({TextOrNull(job.job), phase, limit});
  };
  for (const Diagnosis& job : jobs) {
    add(job, job, Cell());
    for (const Diagnosis& phase : job.phases) add(job, phase, PhaseName(phase));
  }
}

// The findings that are worth words: none in a healthy job.
std::span<const StepFinding> ExplainedFindings(const Diagnosis& job, size_t most) {
  size_t count = 0;
  while (job.verdict != Diagnosis::Verdict::kHealthy &&
         count < std::min(most, job.findings.size()) &&
         job.findings[count].gain_ns >= kMinExplainedShare * job.step_ns) {
    ++count;
  }
  return std::span(job.findings).first(count);
}

std::string Explanation(const StepFinding& finding, const Diagnosis& part) {
  return StrCat(GainOfFinding(finding), " ", EvidenceOfFinding(finding, part.gaps), " ",
                AdviceOnFinding(finding, part.gaps));
}

Table& AddDiagnosisText(std::span<const Diagnosis> jobs, bool in_full, Report& report) {
  Table& table = report.AddTable("diagnosis", "Diagnosis", {{"Heading"}, {"Text", Style::kProse}});
  table.view = "labelled";
  for (const Diagnosis& job : jobs) {
    table.rows.push_back({job.job.empty() ? "verdict" : job.job, VerdictOfDiagnosis(job)});
    if (in_full && jobs.size() == 1 && job.phases.size() > 1) {
      for (const Diagnosis& phase : job.phases) {
        const std::span<const StepFinding> best = ExplainedFindings(phase, 1);
        table.rows.push_back(best.empty() ? Row{PhaseName(phase), VerdictOfDiagnosis(phase)}
                                          : Row{StrCat(PhaseName(phase), ": ", CauseName(best[0])),
                                                Explanation(best[0], phase)});
      }
    } else {
      int number = 0;
      for (const StepFinding& finding :
           ExplainedFindings(job, jobs.size() > 1 ? 1 : kExplainedFindings)) {
        table.rows.push_back({StrCat(++number, ". ", CauseName(finding)),
                              in_full ? Explanation(finding, job) : GainOfFinding(finding)});
      }
    }
    const std::vector<std::string> limits = LimitsOfDiagnosis(job);
    if (in_full && !limits.empty()) table.rows.push_back({"limits", Join(limits, " ")});
  }
  return table;
}

}  // namespace

void AddDiagnosisTables(std::span<const Diagnosis> jobs, Report& report) {
  AddDiagnosisText(jobs, /*in_full=*/true, report);
  AddPhaseTables(jobs, report);
  AddFindingRows(jobs, report);
  AddCriticalPath(jobs, report);
  AddStepTable(jobs, report);
  AddLeadsAndLimits(jobs, report);
}

void AddShortDiagnosis(std::span<const Diagnosis> jobs, Report& report) {
  if (jobs.empty()) return;
  AddDiagnosisText(jobs, /*in_full=*/false, report)
      .rows.push_back(
          {"more",
           "`purlin diagnose` gives the evidence, what to try, and what this source cannot show."});
}

}  // namespace purlin
