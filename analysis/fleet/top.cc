#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>

#include "analysis/fleet/fleet.h"
#include "commands/job_choice.h"
#include "commands/sentences.h"
#include "gateway/fleet_index.h"
#include "gpu/kernel_classes.h"

namespace purlin {
namespace {

constexpr int64_t kShownGroups = 20;

struct Group {
  double hours = 0;
  double observed = 0;
  double recoverable = 0;
  double counted = 0;  // hours of kernels that have a roofline
  int64_t jobs = 0;
  const FleetJob* last_job = nullptr;

  void AddTime(const FleetJob& job, double observed_hours, double scale) {
    hours += scale * observed_hours;
    observed += observed_hours;
    jobs += std::exchange(last_job, &job) != &job ? 1 : 0;
  }
  void AddRoofline(const KernelBrief& kernel, double scale) {
    if (std::isnan(kernel.recoverable_hours)) return;
    recoverable += scale * kernel.recoverable_hours;
    counted += scale * kernel.hours;
  }
};

std::string GroupOfJob(const FleetJob& job, const std::string& by) {
  if (by == "team") return job.record->team();
  if (by == "job") return job.record->name();
  if (by == "gpu" && !job.brief->conditions.gpu.empty()) return job.brief->conditions.gpu;
  const std::string label = by.starts_with("label:") ? by.substr(6) : by;
  return FindProperty(job.record->settings().labels(), label).value_or("");
}

class Ledger {
 public:
  explicit Ledger(std::string by) : by_(std::move(by)) {}

  void Add(const FleetJob& job) {
    if (job.brief->observed_hours <= 0) return;
    const double scale = job.hours() / job.brief->observed_hours;
    if (job.brief->edges.windowed && job.record->settings().gpu_hours() <= 0) ++bare_windows_;
    Group* whole = by_kernels() ? nullptr : &groups_[GroupOfJob(job, by_)];
    all_.AddTime(job, job.brief->observed_hours, scale);
    if (whole != nullptr) whole->AddTime(job, job.brief->observed_hours, scale);
    for (const KernelBrief& kernel : job.brief->kernels) {
      Group& group = whole != nullptr ? *whole : GroupOfKernel(kernel.name);
      if (whole == nullptr) group.AddTime(job, kernel.hours, scale);
      group.AddRoofline(kernel, scale);
      all_.AddRoofline(kernel, scale);
      in_kernels_ += scale * kernel.hours;
    }
  }

  void AddTo(Report& report) const {
    AddTotals(report);
    if (bare_windows_ > 0) {
      report.warnings.push_back(
          StrCat("only the recorded window is counted, not the longer run around it, in ",
                 Counted(bare_windows_, "job"), " without --gpu-hours"));
    }
    Table& table = report.AddTable("top", "GPU hours by " + by_,
                                   {{"Group", by_ == "kernel" ? Style::kName : Style::kPlain},
                                    {"GPU_Hours"},
                                    {"Percent"},
                                    {"Recoverable_Hours"},
                                    {"Jobs"},
                                    {"Observed(%)"},
                                    {"With_Roofline(%)"}});
    for (const auto& [name, group] : groups_) {
      table.rows.push_back({TextOrNull(name), group.hours,
                            100 * group.hours / (by_kernels() ? in_kernels_ : all_.hours),
                            group.counted > 0 ? Cell(group.recoverable) : Cell(), group.jobs,
                            100 * group.observed / group.hours, 100 * group.counted / group.hours});
    }
    std::ranges::stable_sort(table.rows, std::greater(),
                             [](const Row& row) { return row[1].number(); });
    table.shown_rows = kShownGroups;
    if (groups_.size() == 1 && groups_.contains(""))
      report.warnings.push_back(StrCat("--by ", by_, ": none of these jobs has that label"));
    table.note =
        "Recoverable hours are what the kernels that have counters would save at their roofline: "
        "an upper bound.";
  }

 private:
  bool by_kernels() const { return by_ == "kernel" || by_ == "family"; }

  Group& GroupOfKernel(const std::string* name) {
    Group*& group = of_kernel_[name];
    if (group == nullptr)
      group = &groups_[by_ == "kernel" ? *name : std::string(ClassOfKernel(*name))];
    return *group;
  }

  void AddTotals(Report& report) const {
    const double observed = 100 * all_.observed / all_.hours;
    AddFindings(report, "The fleet")
        .rows.push_back(
            {"Total",
             all_.jobs == 0
                 ? "No stored job with timings matches."
                 : StrCat(
                       GpuHours(all_.hours), " in ", Counted(all_.jobs, "job"), ", of which ",
                       Percent(observed), " was observed",
                       observed < 99.995 ? "; the rest is scaled to each job's allocation." : ".",
                       bare_windows_ > 0
                           ? StrCat(" The true total is higher, since it has only a window of ",
                                    Counted(bare_windows_, "job"), ".")
                           : "",
                       " Kernels take ", GpuHours(in_kernels_),
                       all_.counted > 0 ? StrCat(", and at most ", GpuHours(all_.recoverable),
                                                 " could be recovered.")
                                        : ".")});
    Table& table = report.AddTable(
        "fleet", "Totals",
        {{"Jobs"}, {"GPU_Hours"}, {"Kernel_Hours"}, {"Observed(%)"}, {"Recoverable_Hours"}});
    table.rows.push_back({all_.jobs, all_.hours, in_kernels_, observed,
                          all_.counted > 0 ? Cell(all_.recoverable) : Cell()});
    table.hidden = true;
  }

  const std::string by_;
  std::map<std::string, Group> groups_;
  absl::flat_hash_map<const std::string*, Group*> of_kernel_;
  Group all_;
  double in_kernels_ = 0;
  int64_t bare_windows_ = 0;  // jobs that are windows of a run of unknown length
};

void WarnOfPartialJobs(std::span<const FleetJob> jobs, std::vector<std::string>& warnings) {
  int64_t uncounted = 0;
  int64_t scaled = 0;
  int64_t lossy = 0;
  for (const FleetJob& job : jobs) {
    if (job.brief->missing_ranks > 0)
      ++(job.record->settings().gpu_hours() > 0 ? scaled : uncounted);
    lossy += job.brief->lost_records ? 1 : 0;
  }
  if (uncounted > 0) {
    warnings.push_back(StrCat("the hours of missing ranks are not counted, in ",
                              Counted(uncounted, "job"), " without --gpu-hours"));
  }
  if (scaled > 0) {
    warnings.push_back(StrCat("missing ranks are taken to be like the others, in ",
                              Counted(scaled, "job"), " with --gpu-hours"));
  }
  if (lossy > 0)
    warnings.push_back(StrCat("kernels whose records the tracer lost are not counted, in ",
                              Counted(lossy, "job")));
}

}  // namespace

absl::StatusOr<Report> ReportTop(const Query& query, const QueryContext& context) {
  ASSIGN_OR_RETURN(const JobChoice choice, kJobChoiceFlags.Read(query.flags));
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> records, ChooseJobs(*context.jobs, choice));
  Report report;
  ASSIGN_OR_RETURN(const std::vector<FleetJob> jobs,
                   context.fleet->Briefs(records, *context.jobs, report.warnings));
  Ledger ledger(query.flags.Text("by", "kernel"));
  for (const FleetJob& job : jobs) ledger.Add(job);
  ledger.AddTo(report);
  if (const auto untimed = std::ranges::count_if(
          jobs, [](const FleetJob& job) { return job.brief->observed_hours <= 0; });
      untimed > 0) {
    report.warnings.push_back(StrCat("left out for lack of timings: ", Counted(untimed, "job")));
  }
  WarnOfPartialJobs(jobs, report.warnings);
  Table& table = *report.FindTable("top");
  ASSIGN_OR_RETURN(const int64_t limit, query.flags.Int("limit", std::ssize(table.rows)));
  if (query.flags.Has("limit")) table.shown_rows = kAllRows;
  if (limit < std::ssize(table.rows)) {
    table.total_rows = std::ssize(table.rows);
    table.rows.resize(limit);
  }
  return report;
}

}  // namespace purlin
