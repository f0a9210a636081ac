// Pushing a local source, for `push`, `profile` and `demo`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "commands/flags.h"
#include "proto/server_api.h"

namespace purlin {

// What the user says about a job, and its files do not.
struct JobOptions {
  std::vector<std::string> labels;  // NAME=VALUE
  int expected_ranks = 0;           // 0 if unknown, like `gpu_hours`
  double gpu_hours = 0;
  bool windowed = false;
  std::string arch;
  std::optional<std::string> time;  // RFC 3339
};

// Binds all but `arch` and `time`, which each command describes in its own way or lacks.
void BindJobOptions(FlagSet& flags, JobOptions& options);
absl::StatusOr<pb::JobSettings> JobSettingsOf(const JobOptions& options);

struct PushOptions {
  std::optional<std::string> job;
  std::optional<std::string> directory;
  std::optional<std::string> bundle;
  bool wait = false;
  bool add = false;
  bool replace = false;
  std::optional<int64_t> rank;
  bool quiet = false;
  JobOptions settings;
};
extern const FlagTable<PushOptions> kPushFlags;

// A source that is a folder of jobs goes under `options.bundle`, and any other under `options.job`.
absl::Status PushSource(ServerApi& server, const Source& source, const PushOptions& options);

}  // namespace purlin
