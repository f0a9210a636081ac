#include "commands/command.h"

#include <algorithm>
#include <utility>

#include "base/strings.h"
#include "commands/registry.h"

namespace purlin {
namespace {

using enum FlagSpec::Takes;
using enum FlagSpec::Use;

absl::StatusOr<std::string> CheckChoice(const FlagSpec& flag, const std::string& value) {
  if (flag.choices.empty()) return value;
  for (const std::string_view choice : flag.choices) {
    if (EqualsIgnoringCase(choice, value)) return std::string(choice);
  }
  return InvalidArgument(
      "--%s is one of %s, not '%s'", flag.key(),
      Join(std::vector<std::string>(flag.choices.begin(), flag.choices.end()), ", "), value);
}

}  // namespace

std::string_view FlagSpec::key() const {
  const std::string_view name = names.substr(names.find("--") + 2);
  return name.substr(0, name.find(','));
}

CommandSpec&& CommandSpec::With(std::span<const FlagSpec> more) && {
  flags.insert(flags.end(), more.begin(), more.end());
  return std::move(*this);
}

const FlagSpec* CommandSpec::FindFlag(std::string_view name) const {
  for (const FlagSpec& flag : flags) {
    for (const std::string_view spelling : Split(flag.names, ',')) {
      if (spelling.substr(spelling.find_first_not_of('-')) == name) return &flag;
    }
  }
  return nullptr;
}

std::span<const FlagSpec> SourceFlags() {
  static const std::vector<FlagSpec> flags = {
      {"-D,--directory", "Read each subfolder as one job of a bundle", kRepeated, "DIR",
       kBundleFolder},
      {"--rank", "Keep only this rank", kOne, "N", kPerSource},
      {"--arch", "The GPU model, where the files do not settle it", kOne, "MODEL", kPerSource},
  };
  return flags;
}

std::span<const FlagSpec> OutputFlags() {
  static const std::vector<FlagSpec> flags = {
      {"--output-format",
       "stdout, json and md print; the others write --output-name",
       kOne,
       "FORMAT",
       kClient,
       {"stdout", "json", "md", "txt", "csv", "db", "html"}},
      {"--output-name", "Name or path of the output, without its extension", kOne, "NAME", kClient},
      {"--decimal", "Digits after the point, for people (default 2)", kOne, "N", kClient},
      {"--offset", "Start tables that have a row per launch at this row", kOne, "N"},
      {"--limit", "Keep at most this many rows of tables that have a row per launch", kOne, "N"},
      {"-q,--quiet", "No progress bar and no notes; warnings stay", kNothing, "", kClient},
  };
  return flags;
}

std::span<const FlagSpec> ServerFlags() {
  static const std::vector<FlagSpec> flags = {
      {"--server", "The server's gRPC address (default $PURLIN_SERVER)", kOne, "HOST:PORT[,...]",
       kClient},
      {"--token-file", "A file that holds the token (default: the value of $PURLIN_TOKEN)", kOne,
       "FILE", kClient},
      {"--team", "The team to act for, with an admin's or agent's token (default $PURLIN_TEAM)",
       kOne, "TEAM", kClient},
      {"--tls-ca", "Use TLS, and trust this authority, or `system` (default $PURLIN_TLS_CA)", kOne,
       "FILE", kClient},
  };
  return flags;
}

std::span<const CommandSpec> ReportCommands() {
  static const std::vector<CommandSpec> commands = {
      AnalyzeCommand(), RooflineCommand(), ReportCommand(), SimulateCommand(),    ForecastCommand(),
      CompareCommand(), CheckCommand(),    RanksCommand(),  RegressionsCommand(), TopCommand(),
  };
  return commands;
}

const CommandSpec* FindReportCommand(std::string_view name) {
  const std::span<const CommandSpec> commands = ReportCommands();
  const auto found = std::ranges::find(commands, name, &CommandSpec::name);
  return found == commands.end() ? nullptr : &*found;
}

const CommandSpec* FindQueryCommand(std::string_view name) {
  const std::span<const CommandSpec> listings = ListingCommands();
  const auto found = std::ranges::find(listings, name, &CommandSpec::name);
  return found == listings.end() ? FindReportCommand(name) : &*found;
}

absl::Status ValidateFlags(const CommandSpec& command, Flags& flags) {
  Flags checked;
  for (const auto& [name, values] : flags.all()) {
    const FlagSpec* flag = command.FindFlag(name);
    if (flag == nullptr) return InvalidArgument("%s has no flag --%s", command.name, name);
    checked.Add(flag->key());
    for (const std::string& value : values) {
      ASSIGN_OR_RETURN(std::string spelt, CheckChoice(*flag, value));
      checked.Add(flag->key(), {std::move(spelt)});
    }
  }
  flags = std::move(checked);
  return absl::OkStatus();
}

absl::Status ValidateQuery(const CommandSpec& command, Query& query) {
  const auto sources = [](size_t count) { return Counted(static_cast<int64_t>(count), "source"); };
  if (query.sources.size() < command.fewest_sources) {
    return InvalidArgument(
        "%s needs %s: a file, a folder, job:NAME, bundle:NAME or jobs:LABEL=VALUE", command.name,
        sources(command.fewest_sources));
  }
  if (const size_t most = std::min(command.most_sources, kMostSources);
      query.sources.size() > most) {
    return InvalidArgument("%s takes at most %s, not %d", command.name, sources(most),
                           query.sources.size());
  }
  for (Source& source : query.sources) RETURN_IF_ERROR(ValidateFlags(command, source.flags));
  return ValidateFlags(command, query.flags);
}

}  // namespace purlin
