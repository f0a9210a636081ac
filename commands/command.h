// A command: its name and flags, and the steps that answer it. The command line, gRPC, HTTP, the
// help and the completions are all made from these (registry.h). Every name here is a promise.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "commands/flags.h"
#include "proto/query.h"

namespace purlin {

namespace v1 {
class Summary;
}
struct Invocation;
struct QueryContext;
struct Report;
struct Workload;

// Of one query. Each is read and kept at once, and nobody reads more side by side.
inline constexpr size_t kMaxSources = 1000;

struct CommandSpec {
  enum class Arguments { kNone, kSources, kWords };

  std::string_view name;
  std::string_view summary;
  Arguments arguments = Arguments::kSources;
  std::string_view arguments_help;
  size_t min_sources = 0;
  size_t max_sources = SIZE_MAX;
  std::vector<FlagSpec> flags;
  std::vector<std::string_view> examples;
  bool needs_server = false;  // even with no stored source
  // For scripts written for another tool: an unknown flag and its values are skipped with a
  // warning.
  bool warns_of_unknown_flags = false;

  // A flag that the command has already stays as it is.
  CommandSpec&& With(const std::vector<FlagSpec>& more) &&;
  // By any of its names, without dashes.
  const FlagSpec* FindFlag(std::string_view name) const;
};

// A command either runs something, or makes a report with `analyze`, `answer` or both.
struct Command {
  CommandSpec spec;
  // Returns the exit status.
  absl::StatusOr<int> (*run)(const Invocation& invocation) = nullptr;

  // Runs where the shards are, on the query's sources taken as one workload. --rank has been
  // applied to it, and --offset and --limit are applied to the report.
  std::function<absl::StatusOr<Report>(Workload&& workload, const Flags& flags)> analyze;
  // What `analyze` would give without flags, from the summary of one stored job. May be null, and
  // fails if the summary lacks what it needs.
  absl::StatusOr<Report> (*from_summary)(const v1::Summary& summary) = nullptr;
  // Runs on the gateway, for an answer across sources. Without it, the query goes to `analyze`.
  absl::StatusOr<Report> (*answer)(const Query& query, const QueryContext& context) = nullptr;

  // The rest run on the user's machine, and may be null.
  // Before the query: may ask it for the tables that a client's flag needs.
  absl::Status (*prepare)(Invocation& invocation) = nullptr;
  // Before printing: writes the command's own files, and may take their tables out of the report.
  absl::Status (*write_files)(Report& report, const Invocation& invocation) = nullptr;
  // Asks the query for the further tables that the web page draws.
  absl::Status (*prepare_for_page)(Flags& flags) = nullptr;

  // A single stored job keeps its name in the workload, where it otherwise has none.
  bool shows_stored_name = false;
  // The same query on the same shards always gives the same report, so a worker may keep it.
  bool is_cached = true;
  // `analyze` can answer from the jobs' caches alone. Given jobs without ranks, it fails at the
  // first thing that a cache lacks.
  bool answers_from_caches = false;
};

// Checks the number of sources, the flags' names and their choices, which it spells as the
// specification does.
absl::Status ValidateQuery(const CommandSpec& command, Query& query);
absl::Status ValidateFlags(const CommandSpec& command, Flags& flags);

}  // namespace purlin
