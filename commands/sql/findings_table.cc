#include "commands/sql/findings_table.h"

#include "analysis/wording.h"
#include "base/query_control.h"
#include "base/strings.h"
#include "commands/diagnose/finding_text.h"
#include "commands/missing_steps.h"

namespace purlin {
namespace {

// The diagnosis of a large job is one part of its table, and may take minutes. So it runs as a
// query of its own, which stops with the statement's time, or with the query that it is part of.
absl::StatusOr<std::vector<Diagnosis>> DiagnoseUntil(const JobShards& job,
                                                     const DiagnosisOptions& options,
                                                     std::chrono::steady_clock::time_point deadline,
                                                     Diagnostics& diagnostics) {
  QueryControl* whole = QueryControl::Current();
  QueryControl part([whole, deadline] {
    return std::chrono::steady_clock::now() > deadline ||
           (whole != nullptr && !whole->status().ok());
  });
  if (whole != nullptr) part.WorkFor(*whole);
  const QueryControl::Scope scope(&part);
  auto found = Diagnose({.jobs = {job}}, options, diagnostics);
  RETURN_IF_ERROR(CheckCancelled());
  return found;
}

}  // namespace

FindingRows::FindingRows(std::string job_name, std::optional<Diagnosis> found)
    : job(std::move(job_name)), diagnosis(std::move(found)) {
  rows = diagnosis ? diagnosis->findings.size() : 0;
}

void AddFindingColumns(SqlColumns<FindingRows>& columns) {
  using Rows = FindingRows;
  columns.Add("cause",
              "straggler, communication, input, sync, launch, allocator, host, copy or kernel",
              [](Rows& r, size_t row) {
                return r.Text(kStepCauseNames[static_cast<size_t>(r[row].cause)]);
              });
  columns.Add("subject", "What takes the time",
              [](Rows& r, size_t row) { return r.Text(SubjectOfFinding(r[row])); });
  columns.Add("rank", "The rank at fault, if it is one", [](Rows& r, size_t row) {
    return r[row].ranks.size() == 1 ? r[row].ranks[0] : kNullInt;
  });
  columns.Add("host", "The host at fault, if it is one", [](Rows& r, size_t row) {
    return r[row].hosts.size() == 1 ? r.Text(r[row].hosts[0]) : SqlText();
  });
  columns.Add("gain_ns", "What a fix would gain in each step; gains do not add",
              [](Rows& r, size_t row) { return r[row].gain_ns; });
  columns.Add("step_ns", "The job's step", [](Rows& r) { return r.diagnosis->step_ns; });
  columns.Add("module", "The nn.Module that it comes from", [](Rows& r, size_t row) {
    return r[row].subjects.empty() ? SqlText() : r.Text(r[row].subjects[0].module);
  });
  columns.Add("python", "The Python function that it comes from", [](Rows& r, size_t row) {
    return r[row].subjects.empty() ? SqlText() : r.Text(r[row].subjects[0].python);
  });
  columns.Add("evidence", "How it was seen", [](Rows& r, size_t row) {
    return r.Text(EvidenceOfFinding(r[row], r.diagnosis->gaps));
  });
  columns.Add("advice", "What to try", [](Rows& r, size_t row) {
    return r.Text(AdviceOnFinding(r[row], r.diagnosis->gaps));
  });
}

SqlTable FindingsOfSource(const Workload& workload, const DiagnosisOptions& options,
                          std::vector<std::string>& warnings) {
  SqlColumns<FindingRows> columns;
  columns.Add(kJobColumn, "The job, as in launches",
              [](FindingRows& r) { return r.Verbatim(r.job); });
  AddFindingColumns(columns);
  SqlTable table = {.name = "findings",
                    .meaning = "A row for each finding of diagnose",
                    .columns = columns.heads(),
                    .parts_are_jobs = true,
                    .rows_of_part = 10};
  table.parts.reserve(workload.jobs.size());
  for (const JobShards& job : workload.jobs) table.parts.push_back({job.name});
  table.load = [&, columns](size_t part, const SqlRequest& request) -> absl::StatusOr<SqlBlock> {
    const JobShards& job = workload.jobs[part];
    Diagnostics diagnostics;
    auto found = DiagnoseUntil(job, options, request.deadline, diagnostics);
    if (absl::IsFailedPrecondition(found.status())) {
      diagnostics.AddWarning(
          StrCat(JobPrefix(job.name), "there are no findings, since ", MessageOf(found.status())));
    } else {
      RETURN_IF_ERROR(found.status());
    }
    std::vector<std::string> more = diagnostics.Warnings();
    if (found.ok() && found->front().gaps.no_steps)
      WarnOfMissingSteps(job.name, options.step_ranges, more);
    FindingRows rows(job.name,
                     found.ok() ? std::optional(std::move(found->front())) : std::nullopt);
    SqlBlock block = columns.Fill(rows, request);
    block.reached = [&warnings, more = std::move(more)] {
      warnings.insert(warnings.end(), more.begin(), more.end());
    };
    return block;
  };
  return table;
}

}  // namespace purlin
