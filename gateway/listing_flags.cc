#include "commands/registry.h"

namespace purlin {
namespace {

using enum FlagSpec::Takes;

CommandSpec Listing(std::string_view name, std::string_view summary, std::vector<FlagSpec> flags) {
  return CommandSpec{.name = name,
                     .summary = summary,
                     .arguments = CommandSpec::Arguments::kNone,
                     .most_sources = 0,
                     .flags = std::move(flags),
                     .needs_server = true}
      .With(OutputFlags())
      .With(ServerFlags());
}

}  // namespace

std::span<const FlagSpec> JobChoiceFlags() {
  static const std::vector<FlagSpec> flags = {
      {"--label", "Only jobs with this label", kRepeated, "NAME=VALUE"},
      {"--since", "Only jobs from this time on: a date, or an age such as 30d", kOne, "TIME"},
      {"--until", "Only jobs before this time", kOne, "TIME"},
  };
  return flags;
}

std::span<const CommandSpec> ListingCommands() {
  static const std::vector<CommandSpec> commands = {
      Listing(
          "jobs", "List, show, accept and remove stored jobs",
          {{"--name", "Show this job", kOne, "NAME"},
           {"--search", "Only jobs whose name, team or labels have all these words", kOne, "TEXT"},
           {"--state",
            "Only jobs in this state",
            kOne,
            "STATE",
            FlagSpec::Use::kQuery,
            {"open", "merging", "done", "failed"}}})
          .With(JobChoiceFlags()),
      Listing("bundles", "The bundles", {{"--name", "Show this bundle", kOne, "NAME"}}),
      Listing("health", "Arrivals, unfinished jobs, live workers and troubles", {})
          .With(JobChoiceFlags()),
      Listing("tokens", "The tokens", {}),
      Listing("whoami", "The token's team and role", {}),
  };
  return commands;
}

}  // namespace purlin
