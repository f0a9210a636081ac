// A worker's settings.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

namespace purlin {

struct WorkerOptions {
  std::string build;  // reports that another build has stored are not used
  std::function<void(const std::string& message)> log = [](const std::string&) {};

  std::chrono::milliseconds quiet_time = std::chrono::minutes(5);
  std::optional<std::chrono::milliseconds> retention;
  std::optional<std::chrono::milliseconds> shard_retention;
  std::chrono::milliseconds clean_up_pause = std::chrono::hours(1);
  // How long files outlast their job or revision, for readers in other processes.
  std::chrono::milliseconds sweep_delay{0};
  int max_uploads = 128;  // at once; more are told to come back
};

}  // namespace purlin
