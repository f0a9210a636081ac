// The options of the command `analyze`. analyze_command.cc binds the flags to them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/kernels/analyze.h"
#include "commands/flags.h"

namespace purlin {

// Those of the analysis, and those that say how its result is shown.
struct AnalyzeFlags : AnalyzeOptions {
  enum class TimeUnit : uint8_t { kNanoseconds, kMicroseconds, kMilliseconds, kSeconds };
  static constexpr int kWholeNames = 5;

  bool definitions = false;
  bool spread = false;
  bool show_experimental_block = false;
  int64_t sample_rows = 10;
  int64_t kernel_rows = 10;
  bool kernel_rows_given = false;
  TimeUnit time_unit = TimeUnit::kNanoseconds;
  std::string view;

  bool list_available_metrics = false;
  bool list_operators = false;
  std::optional<std::string> list_metrics_of;
  std::optional<std::string> list_blocks_of;

  // These act on the finished report or not at all, so the worker is not told of them.
  struct Finishing {
    std::vector<std::string> columns;
    std::vector<std::string> included_columns;
    std::optional<int64_t> name_level;
    bool experimental = false;
    bool verbose = false;
    bool dependency = false;
  } finishing;

  // Set only by `analyze` itself, when it asks for one of several sources (side_by_side.h).
  bool side_by_side = false;

  bool shows_charts() const { return view.empty() && !side_by_side; }
};
extern const FlagTable<AnalyzeFlags> kAnalyzeFlags;

struct GuiOptions {
  bool serve = false;
  std::optional<int64_t> port;
  bool random_port = false;
};
extern const FlagTable<GuiOptions> kGuiFlags;

}  // namespace purlin
