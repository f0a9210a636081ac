// What /metrics says. Metric names are promises, and no label takes a value per job.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gateway/session.h"

namespace purlin {

struct ExportedMetric {
  struct Sample {
    std::vector<std::pair<std::string, std::string>> labels;
    double value = 0;
  };

  std::string name;  // a counter if it ends in _total, and otherwise a gauge
  std::string help;
  std::vector<Sample> samples;
};

// Any thread may call it.
class ServiceMetrics {
 public:
  ServiceMetrics();
  ~ServiceMetrics();

  void Observe(std::string_view call, const absl::Status& status, double seconds);

  // In Prometheus' text format: `with_jobs`, those of the jobs that the caller may see; and for a
  // caller of the whole site, those of the calls and `of_process`.
  absl::StatusOr<std::string> Render(const ServerParts& parts, const Caller& caller,
                                     std::vector<ExportedMetric> of_process, bool with_jobs) const;

 private:
  struct Calls;
  const std::unique_ptr<Calls> calls_;
};

}  // namespace purlin
