#include "commands/common_flags.h"
#include "commands/job_choice.h"
#include "commands/registry.h"
#include "gateway/listings.h"

namespace purlin {
namespace {

using enum FlagSpec::Takes;

CommandSpec ListingSpec(std::string_view name, std::string_view summary, std::vector<FlagSpec> flags) {
  return CommandSpec{.name = name,
                     .summary = summary,
                     .arguments = CommandSpec::Arguments::kNone,
                     .max_sources = 0,
                     .flags = std::move(flags),
                     .needs_server = true}
      .With(OutputFlags())
      .With(ServerFlags());
}

}  // namespace

std::span<const CommandSpec> ListingCommands() {
  static const std::vector<CommandSpec> commands = {
      ListingSpec(
          "jobs", "List, show, accept and remove stored jobs",
          {{"--name", "Show this job", kOne, "NAME"},
           {"--search", "Only jobs whose name, team or labels have all these words", kOne, "TEXT"},
           {"--state",
            "Only jobs in this state",
            kOne,
            "STATE",
            FlagSpec::Use::kQuery,
            {"open", "merging", "done", "failed"}}})
          .With(kJobChoiceFlags.specs()),
      ListingSpec("bundles", "The bundles", {{"--name", "Show this bundle", kOne, "NAME"}}),
      ListingSpec("health", "Arrivals, unfinished jobs, live workers and troubles", {})
          .With(kJobChoiceFlags.specs()),
      ListingSpec("tokens", "The tokens", {}),
      ListingSpec("whoami", "The token's team and role", {}),
  };
  return commands;
}

const CommandSpec* FindQueryCommand(std::string_view name) {
  for (const CommandSpec& listing : ListingCommands()) {
    if (listing.name == name) return &listing;
  }
  const Command* command = FindReportCommand(name);
  return command == nullptr ? nullptr : &command->spec;
}

}  // namespace purlin
