#include "gateway/queue_metrics.h"

#include "base/turns.h"

namespace purlin {

std::vector<ExportedMetric> QueueMetrics(const Admission& admission) {
  AdmissionCounts counts = admission.counts();
  counts.teams.try_emplace(kDefaultTeam);  // so that the metrics exist before the first scan
  std::vector<ExportedMetric> metrics;
  const auto by_lane = [&](const char* name, const char* help, auto LaneCounts::* count) {
    ExportedMetric& metric = metrics.emplace_back(ExportedMetric{name, help});
    for (const auto& [team, lanes] : counts.teams) {
      for (size_t i = 0; i < lanes.size(); ++i) {
        metric.samples.push_back({{{"team", team}, {"lane", std::string(kLaneNames[i])}},
                                  static_cast<double>(lanes[i].*count)});
      }
    }
  };
  const auto whole = [&](const char* name, const char* help, auto value) {
    metrics.push_back({name, help, {{{}, static_cast<double>(value)}}});
  };
  by_lane("purlin_queries_running", "Queries that hold memory.", &LaneCounts::running);
  by_lane("purlin_queries_waiting", "Queries in the queue.", &LaneCounts::waiting);
  by_lane("purlin_queries_admitted_total", "Queries that were given memory.", &LaneCounts::entered);
  by_lane("purlin_query_waits_total", "Waits in the queue that have ended.", &LaneCounts::waits);
  by_lane("purlin_query_wait_seconds_total", "Their time.", &LaneCounts::wait_seconds);
  by_lane("purlin_queries_refused_total", "Queries refused for lack of room.",
          &LaneCounts::refused);
  whole("purlin_queries_too_large_total", "Queries refused because they alone pass the budget.",
        counts.too_large);
  whole("purlin_query_memory_bytes", "Memory reserved for running queries.", counts.reserved_bytes);
  whole("purlin_query_memory_budget_bytes", "The budget for that.",
        admission.options().memory_bytes);
  whole("purlin_query_paused_seconds_total", "Time that threads paused for other queries' turns.",
        SecondsPausedForTurns());
  whole("purlin_download_buffer_bytes", "Answers that wait on disk for their clients.",
        counts.outbox_bytes);
  return metrics;
}

}  // namespace purlin
