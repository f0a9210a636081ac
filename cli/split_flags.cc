// The only file that includes CLI11, which is slow to compile.
#include "cli/split_flags.h"

#include <CLI/CLI.hpp>
#include <map>

#include "base/strings.h"

namespace purlin {
namespace {

using enum FlagSpec::Takes;

// Far below what CLI11 takes as "no limit", at which it would split a value such as [a,b].
constexpr int kMostValues = 1 << 20;

struct OptionState {
  const FlagSpec* spec = nullptr;
  size_t next_result = 0;
  size_t values_left = 0;
};

CLI::Option* AddOption(const FlagSpec& flag, CLI::App& app) {
  const std::string names(flag.names);
  CLI::Option* option = flag.takes == kNothing ? app.add_flag(names) : app.add_option(names);
  if (flag.takes == kOptional) option->expected(0, 1);
  if (flag.takes == kMany) option->expected(1, kMostValues)->inject_separator();
  return option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

absl::Status NeedsValue(const FlagSpec& flag) {
  return InvalidArgument("--%s needs a value: %s", flag.key(), flag.value_name);
}

std::vector<std::string> WithImpliedValues(const CommandSpec& command,
                                           std::span<const std::string> given) {
  std::vector<std::string> arguments;
  for (size_t i = 0; i < given.size(); ++i) {
    arguments.push_back(given[i]);
    const FlagSpec* flag =
        given[i].starts_with("--") ? command.FindFlag(given[i].substr(2)) : nullptr;
    const bool has_value = i + 1 < given.size() && !given[i + 1].starts_with('-');
    if (flag != nullptr && !flag->implied.empty() && !has_value)
      arguments.emplace_back(flag->implied);
  }
  return arguments;
}

// CLI11 takes whatever follows a flag as its value, even the next flag.
absl::Status CheckValuesPresent(const CommandSpec& command,
                                std::span<const std::string> arguments) {
  const auto flag_at = [&](size_t i) -> const FlagSpec* {
    for (const FlagSpec& flag : command.flags) {
      if (std::ranges::count(Split(flag.names, ','), arguments[i]) > 0) return &flag;
    }
    return nullptr;
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    const size_t equals = argument.starts_with("--") ? argument.find('=') : std::string::npos;
    if (equals != std::string::npos) {
      const FlagSpec* flag = command.FindFlag(argument.substr(2, equals - 2));
      if (flag == nullptr) continue;
      if (flag->takes == kNothing) return InvalidArgument("--%s takes no value", flag->key());
      if (equals + 1 == argument.size()) return NeedsValue(*flag);
    }
    const FlagSpec* flag = flag_at(i);
    if (flag == nullptr || flag->takes == kNothing || flag->takes == kOptional) continue;
    if (i + 1 == arguments.size() || flag_at(i + 1) != nullptr) return NeedsValue(*flag);
  }
  return absl::OkStatus();
}

// CLI11 lists an option once for each value, and puts an empty result between its occurrences.
std::vector<GivenFlag> InOrder(const CLI::App& app,
                               std::map<const CLI::Option*, OptionState>& states) {
  for (const CLI::Option* option : app.parse_order()) ++states[option].values_left;
  std::vector<GivenFlag> flags;
  for (const CLI::Option* option : app.parse_order()) {
    OptionState& state = states[option];
    const std::vector<std::string>& results = option->results();
    const bool separated = results.size() - state.next_result > state.values_left-- &&
                           results[state.next_result].empty();
    if (separated) ++state.next_result;
    if (separated || state.spec->takes != kMany || flags.empty() ||
        flags.back().spec != state.spec) {
      flags.push_back({state.spec});
    }
    const std::string& value = results[state.next_result++];
    const bool absent =
        state.spec->takes == kNothing || (state.spec->takes == kOptional && value.empty());
    if (!absent) flags.back().values.push_back(value);
  }
  return flags;
}

}  // namespace

absl::StatusOr<SplitArguments> SplitFlags(const CommandSpec& command,
                                          std::span<const std::string> given) {
  const std::vector<std::string> arguments = WithImpliedValues(command, given);
  RETURN_IF_ERROR(CheckValuesPresent(command, arguments));
  try {
    CLI::App app;
    app.set_help_flag();
    app.allow_extras();
    std::map<const CLI::Option*, OptionState> states;
    for (const FlagSpec& flag : command.flags) states[AddOption(flag, app)].spec = &flag;
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
    return SplitArguments{InOrder(app, states), app.remaining()};
  } catch (const CLI::Error& error) {
    return InvalidArgument("%s", error.what());
  }
}

}  // namespace purlin
