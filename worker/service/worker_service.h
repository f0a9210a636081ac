// A worker: keeps shards, merges them in the background, and answers for stored jobs.
//
//   WorkerService service(store, {.build = "..."});
//   const std::unique_ptr<TeamWorker> worker = service.ForTeam("default");
#pragma once

#include <memory>
#include <string>

#include "proto/push_api.h"
#include "worker/service/stored_answers.h"
#include "worker/service/task_runner.h"

namespace purlin {

struct WorkerOptions {
  std::string build;  // reports that another build has stored are not used
  Log log = [](const std::string&) {};
};

// Any thread may call it. It must outlive what it returns.
class WorkerService {
 public:
  WorkerService(const Store& store, WorkerOptions options);

  std::unique_ptr<TeamWorker> ForTeam(const std::string& team);
  absl::StatusOr<pb::Summary> ReadSummary(const std::string& team, const std::string& id);

  // Call it when a job has been removed from the catalogue, and its files go without delay.
  void Wake() { tasks_.Wake(); }
  const WorkerCounters& counters() const { return counters_; }

 private:
  class Team;

  const Store& store_;
  WorkerCounters counters_;
  StoredAnswers answers_;
  TaskRunner tasks_;
};

}  // namespace purlin
