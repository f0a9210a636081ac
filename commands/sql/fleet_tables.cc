#include "commands/sql/fleet_tables.h"

#include <algorithm>

#include "analysis/diagnose/diagnosis_message.h"
#include "analysis/fleet/series.h"
#include "base/retry.h"
#include "base/strings.h"
#include "base/times.h"
#include "commands/sql/findings_table.h"
#include "gpu/kernel_classes.h"
#include "proto/names.h"

namespace purlin {
namespace {

constexpr std::string_view kTeamMeaning = "The job's team";
constexpr std::string_view kNameMeaning = "The job's name, which is unique within its team";

struct RecordRows : SqlRows {
  std::vector<const pb::JobRecord*> jobs;  // for each row
  std::vector<const pb::Property*> labels;
};

SqlColumns<RecordRows> RecordColumns() {
  SqlColumns<RecordRows> columns;
  columns.Add("team", kTeamMeaning,
              [](RecordRows& r, size_t row) { return r.Text(r.jobs[row]->team()); });
  columns.Add(kJobColumn, kNameMeaning,
              [](RecordRows& r, size_t row) { return r.Text(r.jobs[row]->name()); });
  return columns;
}

SqlTable JobsTable(std::span<const pb::JobRecord> jobs) {
  using Rows = RecordRows;
  SqlColumns<Rows> columns = RecordColumns();
  columns.Add("state", "open, merging, done or failed",
              [](Rows& r, size_t row) { return r.Text(StateOf(*r.jobs[row])); });
  columns.Add(
      "time", "When it ran, as 2026-03-01T14:05:00Z, which date() and its kin take",
      [](Rows& r, size_t row) { return r.Text(FormatMoment(r.jobs[row]->settings().time())); });
  const auto once_merged = [&](std::string_view name, std::string_view meaning, auto value) {
    columns.Add(name, meaning, [value](Rows& r, size_t row) -> int64_t {
      return r.jobs[row]->has_revision() ? std::invoke(value, r.jobs[row]->revision()) : kNullInt;
    });
  };
  once_merged("ranks", "How many ranks it has; null until it is merged", &pb::Revision::ranks);
  once_merged("expected_ranks", "How many it should have, if that is known",
              [](const pb::Revision& revision) -> int64_t {
                return revision.expected_ranks() > 0 ? revision.expected_ranks() : kNullInt;
              });
  once_merged("launches", "How many kernels its ranks launched", &pb::Revision::launches);
  once_merged("stored_bytes", "The size of its shards", &pb::Revision::bytes);
  once_merged("revision", "It rises when files are added", &pb::Revision::number);
  columns.Add("revision_id", "It changes when files are added, and when the job is replaced",
              [](Rows& r, size_t row) { return r.Text(r.jobs[row]->revision().stem()); });
  columns.Add("gpu_hours", "Of its allocation, if that is known", [](Rows& r, size_t row) {
    const double hours = r.jobs[row]->settings().gpu_hours();
    return hours > 0 ? hours : kNullDouble;
  });
  columns.Add("windowed", "1 if its recording was cut from a longer run by the clock",
              [](Rows& r, size_t row) { return r.jobs[row]->settings().windowed(); });
  columns.Add(
      "shards_dropped", "When its shards were dropped for their age; null if it has them",
      [](Rows& r, size_t row) {
        const pb::Revision& revision = r.jobs[row]->revision();
        return r.Text(revision.has_shards_dropped() ? FormatMoment(revision.shards_dropped()) : "");
      });
  return {.name = "jobs",
          .meaning = "A row for each stored job",
          .columns = columns.heads(),
          .parts = {{}},
          .rows_of_part = static_cast<double>(jobs.size() + 1),
          .load = [=](size_t, const SqlRequest& request) {
            Rows rows;
            rows.rows = jobs.size();
            rows.jobs.reserve(jobs.size());
            for (const pb::JobRecord& job : jobs) rows.jobs.push_back(&job);
            return columns.Fill(rows, request);
          }};
}

SqlTable LabelsTable(std::span<const pb::JobRecord> jobs) {
  using Rows = RecordRows;
  SqlColumns<Rows> columns = RecordColumns();
  columns
      .Add("label", "Its name, such as user or series",
           [](Rows& r, size_t row) { return r.Text(r.labels[row]->name()); })
      .Grouping();
  columns.Add("value", "Its value",
              [](Rows& r, size_t row) { return r.Verbatim(r.labels[row]->value()); });
  return {.name = "labels",
          .meaning = "A row for each label of each job",
          .columns = columns.heads(),
          .parts = {{}},
          .rows_of_part = static_cast<double>(5 * jobs.size() + 1),
          .load = [=](size_t, const SqlRequest& request) {
            Rows rows;
            for (const pb::JobRecord& job : jobs) {
              for (const pb::Property& label : job.settings().labels()) {
                rows.jobs.push_back(&job);
                rows.labels.push_back(&label);
              }
            }
            rows.rows = rows.jobs.size();
            return columns.Fill(rows, request);
          }};
}

// Makes the tables that have a part for each job, from its summary.
class SummaryTables {
 public:
  SummaryTables(std::span<const pb::JobRecord> jobs, const QueryContext* context,
                std::vector<std::string>& warnings)
      : jobs_(jobs), context_(context), warnings_(&warnings) {}

  SqlTable Kernels() const {
    struct Rows : SqlRows {
      const pb::KernelSummary& operator[](size_t row) const {
        return summary->kernels(static_cast<int>(row));
      }
      const pb::JobRecord* job = nullptr;
      const pb::Summary* summary = nullptr;
      bool timed = false;
    };
    SqlColumns<Rows> columns;
    columns.Add("team", kTeamMeaning, [](Rows& r) { return r.Text(r.job->team()); });
    columns.Add(kJobColumn, kNameMeaning, [](Rows& r) { return r.Text(r.job->name()); });
    columns
        .Add("kernel", "The kernel's full name",
             [](Rows& r, size_t row) { return r.Verbatim(r[row].name()); })
        .Skipping();
    columns
        .Add("class", "What its name says that it does, such as GEMM or communication",
             [](Rows& r, size_t row) { return r.Text(ClassOfKernel(r[row].name())); })
        .Grouping();
    columns.Add("launches", "How often it ran, on all ranks",
                [](Rows& r, size_t row) { return r[row].count(); });
    columns.Add("total_ns", "The sum of their durations",
                [](Rows& r, size_t row) { return r.timed ? r[row].total_ns() : kNullInt; });
    columns.Add("ranks", "How many ranks ran it",
                [](Rows& r, size_t row) { return r[row].ranks(); });
    return Of(
        {.name = "kernels",
         .meaning = "A row for each kernel of each job",
         .columns = columns.heads(),
         .rows_of_part = 100},
        /*skips_by_kernel=*/true,
        [columns](const pb::JobRecord& job, const pb::Summary& summary, const SqlRequest& request) {
          Rows rows;
          rows.rows = summary.kernels_size();
          rows.job = &job;
          rows.summary = &summary;
          rows.timed = std::ranges::any_of(summary.ranks(), [](const pb::RankRow& rank) {
            return rank.timing() != pb::RankRow::NONE;
          });
          return columns.Fill(rows, request);
        });
  }

  SqlTable Findings() const {
    SqlColumns<FindingRows> columns;
    columns.Add("team", kTeamMeaning, [](FindingRows& r) { return r.Text(r.team); });
    columns.Add(kJobColumn, kNameMeaning, [](FindingRows& r) { return r.Text(r.job); });
    AddFindingColumns(columns);
    return Of(
        {.name = "findings",
         .meaning = "A row for each finding of the diagnosis that is stored with each job",
         .columns = columns.heads(),
         .rows_of_part = 10},
        /*skips_by_kernel=*/false,
        [columns](const pb::JobRecord& job, const pb::Summary& summary, const SqlRequest& request) {
          FindingRows rows(job.name(), DiagnosisIn(summary));
          rows.team = job.team();
          return columns.Fill(rows, request);
        });
  }

 private:
  using Fill = std::function<SqlBlock(const pb::JobRecord&, const pb::Summary&, const SqlRequest&)>;

  // The fleet's index has the names of each job's kernels in memory.
  absl::StatusOr<bool> MayHaveKernel(const pb::JobRecord& job, const SqlRequest& request) const {
    std::vector<std::string> unused;  // reading the summary gives the same warning
    ASSIGN_OR_RETURN(const std::vector<FleetJob> found,
                     context_->fleet->EntriesOf({&job, 1}, *context_->jobs, unused));
    return found.empty() || found[0].entry->kernels.empty() ||
           std::ranges::any_of(found[0].entry->kernels, [&](const IndexedKernel& kernel) {
             return request.wants(*kernel.name);
           });
  }

  SqlTable Of(SqlTable table, bool skips_by_kernel, Fill fill) const {
    table.parts_are_jobs = true;
    table.parts.reserve(jobs_.size());
    for (const pb::JobRecord& job : jobs_) table.parts.push_back({job.name()});
    table.load = [*this, skips_by_kernel, fill = std::move(fill)](
                     size_t part, const SqlRequest& request) -> absl::StatusOr<SqlBlock> {
      const pb::JobRecord& job = jobs_[part];
      bool wanted = job.has_revision();
      if (wanted && skips_by_kernel) {
        ASSIGN_OR_RETURN(wanted, MayHaveKernel(job, request));
      }
      const absl::StatusOr<pb::Summary> summary =
          wanted ? context_->jobs->ReadSummary(job) : pb::Summary();
      if (summary.ok()) return fill(job, *summary, request);
      if (MayPass(summary.status())) return summary.status();
      SqlBlock block = fill(job, {}, request);
      if (!absl::IsNotFound(summary.status())) {
        block.reached = [warnings = warnings_, text = StrCat("job '", job.name(), "' is left out: ",
                                                             MessageOf(summary.status()))] {
          warnings->push_back(text);
        };
      }
      return block;
    };
    return table;
  }

  std::span<const pb::JobRecord> jobs_;
  const QueryContext* context_;
  std::vector<std::string>* warnings_;
};

}  // namespace

std::vector<SqlTable> FleetTables(std::span<const pb::JobRecord> jobs, const QueryContext* context,
                                  std::vector<std::string>& warnings) {
  const SummaryTables summaries(jobs, context, warnings);
  return {JobsTable(jobs), LabelsTable(jobs), summaries.Kernels(), summaries.Findings()};
}

}  // namespace purlin
