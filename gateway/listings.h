// The reports on what a server holds: its jobs, bundles, tokens and health.
#pragma once

#include <string_view>

#include "commands/command.h"
#include "gateway/session.h"

namespace purlin {

std::span<const CommandSpec> ListingCommands();
// Among the listings and the commands that make a report; null if there is none.
const CommandSpec* FindQueryCommand(std::string_view name);

bool IsListing(std::string_view command);
absl::StatusOr<Report> AnswerListing(Query query, const ServerParts& parts, const Caller& caller);

}  // namespace purlin
