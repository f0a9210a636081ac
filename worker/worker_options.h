// A worker's settings.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace purlin {

class ScanCall;
// A call to each other live worker of this build, for that team. It does not block.
using CallPeers = std::function<std::vector<std::unique_ptr<ScanCall>>(const std::string& team)>;

struct WorkerOptions {
  std::string build;  // reports that another build has stored are not used
  std::function<void(const std::string& message)> log = [](const std::string&) {};
  CallPeers call_peers;  // null outside a cluster

  std::chrono::milliseconds quiet_time = std::chrono::minutes(5);
  std::optional<std::chrono::milliseconds> retention;
  std::optional<std::chrono::milliseconds> shard_retention;
  std::chrono::milliseconds clean_up_pause = std::chrono::hours(1);
  // How long files outlast their job or revision, for readers in other processes.
  std::chrono::milliseconds sweep_delay{0};
  int max_uploads = 128;  // at once; more are told to come back
};

}  // namespace purlin
