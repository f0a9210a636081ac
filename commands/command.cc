#include "commands/command.h"

#include <algorithm>
#include <utility>

#include "base/strings.h"

namespace purlin {
namespace {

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

CommandSpec&& CommandSpec::With(const std::vector<FlagSpec>& more) && {
  for (const FlagSpec& flag : more) {
    if (FindFlag(flag.key()) == nullptr) flags.push_back(flag);
  }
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

absl::Status ValidateFlags(const CommandSpec& command, Flags& flags) {
  Flags checked;
  for (const auto& [name, values] : flags.all()) {
    const FlagSpec* flag = command.FindFlag(name);
    if (flag == nullptr) return InvalidArgument("%s has no flag --%s", command.name, name);
    // Of another flag the last value counts, but here that would pass for all of them.
    if (flag->key() == "rank" &&
        std::ranges::adjacent_find(values, std::not_equal_to()) != values.end())
      return InvalidArgument("--rank keeps one rank of a source, not %s", Join(values, " and "));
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
  if (query.sources.size() < command.min_sources) {
    return InvalidArgument(
        "%s needs %s: a file, a folder, job:NAME, bundle:NAME or jobs:LABEL=VALUE", command.name,
        sources(command.min_sources));
  }
  if (const size_t most = std::min(command.max_sources, kMaxSources); query.sources.size() > most) {
    return InvalidArgument("%s takes at most %s, not %d", command.name, sources(most),
                           query.sources.size());
  }
  for (Source& source : query.sources) RETURN_IF_ERROR(ValidateFlags(command, source.flags));
  return ValidateFlags(command, query.flags);
}

}  // namespace purlin
