// The commands `compare` and `check`.
#include <algorithm>
#include <array>
#include <chrono>
#include <ranges>
#include <thread>

#include "analysis/compare/compare.h"
#include "base/queue_ticket.h"
#include "base/retry.h"
#include "commands/client/connect.h"
#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/compare/cause_tables.h"
#include "commands/compare/fetch_runs.h"
#include "commands/compare/findings.h"
#include "commands/compare/program_tables.h"
#include "commands/compare/tables.h"
#include "commands/invocation.h"
#include "commands/sentences.h"
#include "proto/job_filters.h"
#include "proto/names.h"

namespace purlin {
namespace {

void BindMaxSlowdown(FlagSet& flags, Thresholds& thresholds) {
  flags.Add("--max-slowdown", thresholds.job_percent, "PERCENT",
            "A change of the job's time counts from this size (default 2%)");
}

void BindCompareBy(FlagSet& flags, CompareBy& by) {
  flags.AddChoice("--by", by, "WHAT", "Compare the GPU's time by this (default kernel)",
                  {"kernel", "operator", "module"});
}

struct CompareFlags {
  Thresholds thresholds;
  CompareBy by = CompareBy::kKernel;
};

void BindCompareFlags(FlagSet& flags, CompareFlags& options) {
  BindCompareBy(flags, options.by);
  BindMaxSlowdown(flags, options.thresholds);
  flags.Add("--max-kernel-slowdown", options.thresholds.kernel_percent, "PERCENT",
            "Where noise is unknown, a kernel's change counts from this size (default 5%)");
}

void BindCheckFlags(FlagSet& flags, CheckOptions& options) {
  BindCompareBy(flags, options.by);
  BindMaxSlowdown(flags, options.thresholds);
  flags
      .Add("--max-kernel-slowdown", options.thresholds.kernel_percent, "PERCENT",
           "Also fail if any kernel is slower than this per launch")
      .Given(options.gates_kernels);
  flags
      .Add("--same", options.same_labels, "LABEL",
           "Judge only if this label is the same in all runs")
      .Repeated();
  flags
      .Add("--max-missing", options.max_missing_percent, "PERCENT",
           "Judge only if at most this share of ranks is missing (default 5%)")
      .Range(0, 100);
}

// The duration stays text, so that the answer can repeat it as it was typed.
void BindCheckWait(FlagSet& flags, std::optional<std::string>& wait) {
  flags.Add("--wait", wait, "DURATION", "Wait this long for job:NAME to arrive and be sealed");
}

constexpr FlagTable<CompareFlags> kCompareFlags = {BindCompareFlags};
constexpr FlagTable<CheckOptions> kCheckFlags = {BindCheckFlags};
constexpr FlagTable<std::optional<std::string>> kCheckWaitFlag = {BindCheckWait,
                                                                  FlagSpec::Use::kClient};

// An operator or a module of one candidate, with its row of 13 cells.
constexpr int64_t kMemoryPerProgramPart = 800;

absl::StatusOr<Report> AnswerCompare(const Query& query, const QueryContext& context) {
  ASSIGN_OR_RETURN(const CompareFlags options, kCompareFlags.Read(query.flags));
  ASSIGN_OR_RETURN(ComparisonInputs inputs, FetchRuns(query, context));
  KernelTables kernels(inputs.candidates.size());
  std::vector<Row> of_candidates;
  std::vector<std::shared_ptr<void>> held;
  const auto visit = [&](const ComparisonResult& so_far) -> absl::Status {
    ShowProgress("Comparing", so_far.comparisons.size(), so_far.runs->candidates.size());
    AddComparisonFindings(so_far, options.thresholds, of_candidates);
    if (!so_far.program_changes.empty()) {
      ASSIGN_OR_RETURN(
          held.emplace_back(),
          HoldMemory(kMemoryPerProgramPart * std::ssize(so_far.program_changes.back().parts)));
    }
    return kernels.Add(so_far.comparisons.back());
  };
  ASSIGN_OR_RETURN(const ComparisonResult result,
                   CompareRuns(std::move(inputs), options.thresholds, options.by, visit));
  Report report = {.warnings = result.runs->warnings};
  std::vector<Row>& findings = AddFindings(report, "What changed").rows;
  // What must be known before the figures are believed comes first.
  for (const Mismatch& lost : std::views::reverse(result.incomplete_runs)) {
    findings.push_back(
        {"Incomplete", StrCat("Only times per launch can be trusted, since ", lost.cause, ".")});
  }
  for (const Comparison& each : std::views::reverse(result.comparisons)) {
    if (each.doubt) findings.push_back({"In doubt", DescribeDoubt(*each.run, *each.doubt) + "."});
  }
  std::ranges::move(of_candidates, std::back_inserter(findings));
  RETURN_IF_ERROR(AddComparisonTables(result, std::move(kernels), report));
  return report;
}

// `reason` is a sentence without its full stop.
absl::StatusOr<Report> CheckReport(const CheckResult& check, const std::string& reason,
                                   const Thresholds& thresholds) {
  struct Wording {
    const char* outcome;
    int exit_status;
    const char* title;
    const char* heading;
  };
  // In the order of CheckResult::Outcome.
  constexpr std::array<Wording, 3> kWordings = {
      {{"pass", 0, "Check passed", ""},
       {"regression", 1, "Check failed", "Failed"},
       {"cannot judge", 3, "Check cannot judge", "Reason"}}};
  const Wording& wording = kWordings[static_cast<size_t>(check.outcome)];
  Report report = {.exit_status = wording.exit_status};
  if (check.compared.runs) report.warnings = check.compared.runs->warnings;
  std::vector<Row>& findings = AddFindings(report, wording.title).rows;
  if (!reason.empty()) findings.push_back({wording.heading, reason + "."});
  if (check.compared.comparisons.empty()) {
    // Scripts can read these whatever the outcome.
    report.AddTable("breakdown", "The change in parts", {{"Part"}, {"Change(ms)"}}).hidden = true;
    report.AddTable("changes", "Kernels, per launch", {{"Kernel_Name"}, {"Verdict"}, {"Change(%)"}})
        .hidden = true;
    AddCauseTables(check.compared, report);
    AddProgramTable(check.compared, report);
  } else {
    AddComparisonFindings(check.compared, thresholds, findings);
    KernelTables kernels(1);
    RETURN_IF_ERROR(kernels.Add(check.compared.comparisons[0]));
    RETURN_IF_ERROR(AddComparisonTables(check.compared, std::move(kernels), report));
  }
  Table& table =
      report.AddTable("check", "Outcome", {{"Outcome"}, {"Exit_Status"}, {"Reason"}, {"Cause"}});
  const CauseChange* grown =
      check.compared.causes.empty() ? nullptr : check.compared.causes[0].grown();
  table.rows.push_back(
      {wording.outcome, wording.exit_status, TextOrNull(reason),
       grown == nullptr ? Cell() : Cell(kStepCauseNames[static_cast<size_t>(grown->cause)])});
  table.hidden = true;
  return report;
}

absl::StatusOr<Report> AnswerCheck(const Query& query, const QueryContext& context) {
  const auto marked = std::ranges::count_if(query.sources, IsMarkedAsBaseline);
  if (marked == 0 || std::ssize(query.sources) != marked + 1)
    return InvalidArgument("check takes one source, and then --baseline with one or more");
  ASSIGN_OR_RETURN(const CheckOptions options, kCheckFlags.Read(query.flags));
  ASSIGN_OR_RETURN(ComparisonInputs inputs, FetchRuns(query, context));
  const CheckResult check = CheckRun(std::move(inputs), options);
  return CheckReport(check, ReasonForOutcome(check, options.thresholds), options.thresholds);
}

// With --wait, returns once the job to judge is merged, or else answers that it cannot be judged.
absl::Status AwaitCandidate(Invocation& invocation) {
  ASSIGN_OR_RETURN(const std::optional<std::string> wait, kCheckWaitFlag.Read(invocation.client));
  if (!wait) return absl::OkStatus();
  const absl::StatusOr<Milliseconds> timeout = ParseDuration(*wait);
  RETURN_IF_ERROR(WithContext(timeout.status(), "--wait"));
  const Source& source = invocation.query.sources[0];
  if (source.kind != Source::Kind::kJob) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect(invocation.client));
  const auto deadline = std::chrono::steady_clock::now() + *timeout;
  for (Backoff backoff(Milliseconds(100), Milliseconds(2000));;) {
    const absl::StatusOr<std::vector<pb::JobRecord>> jobs =
        server->ListJobs(JobWithName(source.name));
    const auto left = deadline - std::chrono::steady_clock::now();
    if (!jobs.ok() && (!MayPass(jobs.status()) || left.count() <= 0)) return jobs.status();
    const std::string_view state = !jobs.ok() || jobs->empty() ? "absent" : StateOf(jobs->front());
    if (state == "done" || state == "failed") return absl::OkStatus();
    if (left.count() <= 0) {
      ASSIGN_OR_RETURN(
          invocation.answer,
          CheckReport({.outcome = CheckResult::Outcome::kCannotJudge},
                      StrCat("After ", *wait, ", ", source.ToString(), " is still ", state), {}));
      return absl::OkStatus();
    }
    std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(left, backoff.Next()));
  }
}

}  // namespace

Command CompareCommand() {
  CommandSpec spec = {
      .name = "compare",
      .summary = "What changed from the first source to each of the others, where and why",
      .min_sources = 2,
      .flags = kCompareFlags.specs(),
      .examples = {"purlin compare ./before ./after", "purlin compare ./before ./after --by module",
                   "purlin compare job:monday job:tuesday job:friday",
                   "purlin compare ./new --baseline ./run1 ./run2 ./run3"},
  };
  return {.spec = std::move(spec).With(kComparedSourceFlags.specs()).With(AnalysisFlags()),
          .answer = AnswerCompare};
}

Command CheckCommand() {
  CommandSpec spec = {
      .name = "check",
      .summary =
          "A CI gate: exit 1 if the source is slower than its baseline, and 3 if that cannot be "
          "judged",
      .arguments_help = "SOURCE --baseline SOURCE...",
      .min_sources = 1,
      .flags = kCheckFlags.specs(),
      .examples = {"purlin check job:pr-812 --baseline jobs:series=nightly --wait 10m "
                   "--output-format md",
                   "purlin check ./new --baseline ./run1 ./run2 ./run3 --max-slowdown 1%"},
  };
  return {.spec = std::move(spec)
                      .With(kCheckWaitFlag.specs())
                      .With(kComparedSourceFlags.specs())
                      .With(AnalysisFlags()),
          .answer = AnswerCheck,
          .prepare = AwaitCandidate};
}

}  // namespace purlin
