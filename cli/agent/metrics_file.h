// The agent's metrics, as a file for the textfile collector of Prometheus' node exporter.
#pragma once

#include <string>
#include <utility>

#include "base/status.h"
#include "proto/messages.h"
#include "proto/spool.pb.h"

namespace purlin {

class MetricsFile {
 public:
  // With an empty path, nothing is written.
  explicit MetricsFile(std::string path) : path_(std::move(path)) {}

  // Writes over the file and not beside it, which still works when the disk has filled up. A
  // failure is logged when it begins.
  void Write(const pb::AgentState& totals);

 private:
  std::string path_;
  absl::Status last_write_;
};

}  // namespace purlin
