// The command lines that run a program under rocprofv3, and the files that they read.
//
// Output goes to FOLDER/[rank_N/]trace and FOLDER/[rank_N/]pass_K. Each pass is a launch of its
// own, since an MPI program cannot start twice under one launcher.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/profile/counter_plan.h"
#include "ingest/profile/launch_line.h"

namespace purlin {

// What the installed rocprofv3 accepts. Only its refusals tell, since it may exist on the compute
// nodes alone.
struct RocprofDialect {
  bool is_rocm6 = false;   // no -f, and perhaps no --pmc
  bool can_define = true;  // --extra-counters

  // True if `errors` holds rocprofv3's own refusal of a flag that can be done without.
  bool LearnFrom(std::string_view errors);
};

struct RecordingSettings {
  std::string profiler;
  LaunchLine line;
  std::optional<int> own_rank;  // if purlin itself is one rank of a launcher
  bool single_run = false;
  bool runtime_trace = false;
  bool kokkos_trace = false;
  std::vector<std::string> kernels;     // parts of names
  std::vector<std::string> iterations;  // of each kernel: "3", "5-9"
};

struct ProfilerRun {
  std::string title;   // "counter pass 2 of 4"
  std::string folder;  // the name of its output folders; empty if ranks have different ones
  CommandWords command;
};

// `folder` is absolute, since a launcher may start its ranks elsewhere.
std::vector<ProfilerRun> PlanRuns(const RecordingSettings& settings, const CounterPlan& plan,
                                  const RocprofDialect& dialect, const std::string& folder);

inline constexpr std::string_view kSettingsFolder = "perfmon";

// The contents of the files that go with the runs, by their path within the folder.
std::map<std::string, std::string> SettingsFiles(const CounterPlan& plan);

std::string PassFolderName(size_t index);

// On the PATH, or else in $ROCM_PATH/bin or /opt/rocm/bin; empty if it is in none.
std::string FindRocmProgram(const std::string& name);

}  // namespace purlin
