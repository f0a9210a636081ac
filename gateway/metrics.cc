#include "gateway/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/strings.h"
#include "gateway/series_metrics.h"
#include "proto/job_filters.h"
#include "store/jobs.h"
#include "store/live_workers.h"
#include "store/quotas.h"

namespace purlin {
namespace {

void Append(const ExportedMetric& metric, std::vector<prometheus::MetricFamily>& families) {
  const bool counter = metric.name.ends_with("_total");
  prometheus::MetricFamily family = {
      metric.name, metric.help,
      counter ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge};
  for (const ExportedMetric::Sample& sample : metric.samples) {
    if (std::isnan(sample.value)) continue;
    prometheus::ClientMetric& each = family.metric.emplace_back();
    for (const auto& [name, value] : sample.labels) each.label.push_back({name, value});
    each.counter.value = each.gauge.value = sample.value;
  }
  if (!family.metric.empty()) families.push_back(std::move(family));
}

std::vector<ExportedMetric> CountJobs(const std::vector<pb::JobRecord>& jobs,
                                      const std::vector<DamagedJob>& damaged,
                                      const std::string& own_team) {
  struct Team {
    std::map<std::string_view, double> states = {
        {"open", 0}, {"merging", 0}, {"done", 0}, {"failed", 0}};
    double bytes = 0;
    double incomplete = 0;
  };
  std::map<std::string, Team> teams = {{own_team, {}}};
  for (const pb::JobRecord& job : jobs) {
    Team& team = teams[job.team()];
    ++team.states[StateOf(job)];
    team.bytes += static_cast<double>(job.revision().bytes());
    team.incomplete += MissingRanks(job) > 0 ? 1 : 0;
  }
  std::vector<ExportedMetric> metrics = {
      {"purlin_jobs", "Stored jobs, by state."},
      {"purlin_jobs_missing_ranks", "Merged jobs that lack some of their ranks."},
      {"purlin_stored_bytes", "Bytes of the shards of merged jobs."},
      {"purlin_jobs_damaged", "Jobs with a stored file that was found damaged or missing."}};
  for (const auto& [name, team] : teams) {
    for (const auto& [state, count] : team.states)
      metrics[0].samples.push_back({{{"team", name}, {"state", std::string(state)}}, count});
    metrics[1].samples.push_back({{{"team", name}}, team.incomplete});
    metrics[2].samples.push_back({{{"team", name}}, team.bytes});
    metrics[3].samples.push_back(
        {{{"team", name}},
         static_cast<double>(std::ranges::count(damaged, name, &DamagedJob::team))});
  }
  return metrics;
}

std::vector<ExportedMetric> QuotaMetrics(const std::map<std::string, TeamUsage>& teams) {
  std::vector<ExportedMetric> metrics = {
      {"purlin_quota_bytes", "The most bytes of shards that the team may store."},
      {"purlin_quota_used_bytes", "What counts against that, unmerged shards included."}};
  for (const auto& [team, usage] : teams) {
    metrics[0].samples.push_back({{{"team", team}}, static_cast<double>(*usage.max_bytes)});
    metrics[1].samples.push_back({{{"team", team}}, static_cast<double>(usage.bytes)});
  }
  return metrics;
}

}  // namespace

struct ServiceMetrics::Calls {
  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& counts = prometheus::BuildCounter()
                                                        .Name("purlin_requests_total")
                                                        .Help("Calls that have ended, by status.")
                                                        .Register(registry);
  prometheus::Family<prometheus::Histogram>& times = prometheus::BuildHistogram()
                                                         .Name("purlin_request_duration_seconds")
                                                         .Help("How long calls took.")
                                                         .Register(registry);
};

ServiceMetrics::ServiceMetrics() : calls_(std::make_unique<Calls>()) {}
ServiceMetrics::~ServiceMetrics() = default;

void ServiceMetrics::Observe(std::string_view call, const absl::Status& status, double seconds) {
  const std::string name(call);
  calls_->counts.Add({{"call", name}, {"code", absl::StatusCodeToString(status.code())}})
      .Increment();
  calls_->times.Add({{"call", name}}, std::vector<double>{0.005, 0.025, 0.1, 0.5, 2.5, 10, 60})
      .Observe(seconds);
}

absl::StatusOr<std::string> ServiceMetrics::Render(const ServerParts& parts, const Caller& caller,
                                                   std::vector<ExportedMetric> of_process,
                                                   bool with_jobs) const {
  RETURN_IF_ERROR(caller.Require(Right::kMonitor));
  std::vector<prometheus::MetricFamily> families;
  const std::unique_ptr<JobDirectory> directory = DirectoryFor(parts, caller);
  const auto workers = ListLiveWorkers(*parts.store.catalogue);
  absl::StatusOr<std::vector<pb::JobRecord>> jobs = std::vector<pb::JobRecord>();
  if (with_jobs) jobs = workers.ok() ? directory->ListJobs(JobsOfAllTeams()) : workers.status();
  if (caller.sees_all_teams) {
    families = calls_->registry.Collect();
    // The process's own figures matter most when the catalogue is away.
    of_process.push_back({"purlin_catalogue_up",
                          "Whether the catalogue answers.",
                          {{{}, workers.ok() ? 1.0 : 0.0}}});
    if (workers.ok()) {
      of_process.push_back(
          {"purlin_workers", "Live workers.", {{{}, static_cast<double>(workers->size())}}});
    }
    for (const ExportedMetric& metric : of_process) Append(metric, families);
  } else {
    RETURN_IF_ERROR(jobs.status());
  }
  if (with_jobs && jobs.ok()) {
    ASSIGN_OR_RETURN(const std::vector<DamagedJob> damaged, parts.store.damage->List());
    for (const ExportedMetric& metric : CountJobs(*jobs, damaged, caller.team))
      Append(metric, families);
    ASSIGN_OR_RETURN(
        const auto usage,
        UsageOfTeamsWithQuotas(*parts.store.catalogue,
                               caller.sees_all_teams ? std::nullopt : std::optional(caller.team)));
    for (const ExportedMetric& metric : QuotaMetrics(usage)) Append(metric, families);
    const auto series = SeriesMetrics(*jobs, *directory, parts.fleet);
    // The scrape that tells of the bucket's outage must not fail because of it.
    if (!caller.sees_all_teams || !parts.store.in_bucket() || !absl::IsUnavailable(series.status()))
      RETURN_IF_ERROR(series.status());
    if (series.ok()) {
      for (const ExportedMetric& metric : *series) Append(metric, families);
    }
  }
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace purlin
