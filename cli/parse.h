// From a command's arguments to its invocation, as its specification says.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "commands/invocation.h"

namespace purlin {

// `arguments` follow the command's name. Those after "--" are never flags. Files that flags name
// are read. A flag that gives a source is also kept in `client`, as it was given.
absl::StatusOr<Invocation> ParseInvocation(const CommandSpec& command,
                                           std::span<const std::string> arguments);

// "; did you mean NAME?" if one of `known` is close to `word`, and otherwise nothing.
std::string Suggestion(std::string_view word, std::span<const std::string_view> known);

}  // namespace purlin
