// What the flags of `purlin profile` ask for, checked before the program runs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/service/push.h"
#include "commands/invocation.h"
#include "ingest/profile/rocprof_commands.h"

namespace purlin {

struct ProfileArguments {
  RecordingSettings recording;  // as far as a flag is a member of it
  std::optional<std::string> output_folder;
  std::optional<std::string> arch;
  std::optional<std::string> name;
  std::vector<std::string> blocks;
  bool roof_only = false;
  bool no_roof = false;
  bool trace_only = false;
  bool dry_run = false;
  PushOptions push;
};
extern const FlagTable<ProfileArguments> kProfileFlags;

struct ProfileRequest {
  RecordingSettings settings;
  TargetGpu gpu;
  std::optional<WantedMetrics> metrics;  // empty for a trace alone
  std::string job_folder;
  bool may_number_folder = false;
  bool report_needs_output = false;  // so the program's output goes to standard error
  bool quiet = false;

  static absl::StatusOr<ProfileRequest> Of(const ProfileArguments& options,
                                           const Invocation& invocation);

  // Where this process records: the job's folder, or its own rank's in that.
  std::string Folder() const;
  absl::StatusOr<CounterPlan> Plan(const RocprofDialect& dialect) const;
};

}  // namespace purlin
