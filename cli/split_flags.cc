// The only file that includes CLI11, which is slow to compile.
#include "cli/split_flags.h"

#include <CLI/CLI.hpp>

#include "base/strings.h"

namespace purlin {
namespace {

constexpr int kMaxValues = 1 << 20;

// CLI11 would read a value such as [01] or [a,b] as a list, and take its brackets off. So such a
// word passes through it with a NUL at its end, which no argument can hold.
std::vector<std::string> Guarded(std::vector<std::string> words) {
  for (std::string& word : words) {
    if (word.ends_with(']')) word += '\0';
  }
  return words;
}

std::vector<std::string> Unguarded(std::vector<std::string> words) {
  for (std::string& word : words) std::erase(word, '\0');
  return words;
}

void AddOption(const FlagSpec& flag, CLI::App& app, std::vector<GivenFlag>& given) {
  using enum FlagSpec::Takes;
  const std::string names(flag.names);
  if (flag.takes == kNothing) {
    app.add_flag_callback(names, [&] { given.push_back({&flag}); })
        ->disable_flag_override()
        ->trigger_on_parse();
    return;
  }
  const auto take = [&](const CLI::results_t& values) {
    given.push_back({&flag, Unguarded(values)});
    if (flag.takes == kOptional) std::erase(given.back().values, "");
    return true;
  };
  // In `--job --wait`, the name has been forgotten.
  const auto is_no_flag = [&](const std::string& value) {
    const bool is_flag = value.starts_with('-') && app.get_option_no_throw(value) != nullptr;
    return is_flag ? StrCat("needs a value: ", flag.value_name) : "";
  };
  const bool needs_value = flag.takes != kOptional && flag.implied.empty();
  app.add_option(names, CLI::callback_t(take))
      ->type_name(std::string(flag.value_name))
      ->expected(needs_value ? 1 : 0, flag.takes == kMany ? kMaxValues : 1)
      ->default_str(std::string(flag.implied))
      ->check(is_no_flag)
      ->trigger_on_parse();
}

}  // namespace

absl::StatusOr<SplitArguments> SplitFlags(const CommandSpec& command,
                                          std::span<const std::string> arguments) {
  // As from `--job=$UNSET`, which must not take the next word for its value.
  for (const std::string& word : arguments) {
    if (!word.starts_with("--") || !word.ends_with('=')) continue;
    if (const FlagSpec* flag = command.FindFlag(word.substr(2, word.size() - 3))) {
      return InvalidArgument("--%s has no value after its =", flag->key());
    }
  }
  try {
    SplitArguments split;
    CLI::App app;
    app.set_help_flag();
    app.allow_extras();
    for (const FlagSpec& flag : command.flags) AddOption(flag, app, split.flags);
    app.parse(Guarded({arguments.rbegin(), arguments.rend()}));
    split.others = Unguarded(app.remaining());
    return split;
  } catch (const CLI::Error& error) {
    return InvalidArgument("%s", error.what());
  }
}

}  // namespace purlin
