// The reports on what a server holds: its jobs, bundles, tokens and health.
#pragma once

#include <string>
#include <string_view>

#include "commands/command.h"
#include "gateway/session.h"

namespace purlin {

// Among the listings and the commands that make a report; null if there is none.
const CommandSpec* FindQueryCommand(std::string_view name);

bool IsListing(std::string_view command);
absl::StatusOr<Report> AnswerListing(Query query, const ServerParts& parts, const Caller& caller);

// For clients: narrows a query of `jobs` or `bundles` to the one with that name.
absl::Status ChooseByName(const std::string& name, Query& query);

}  // namespace purlin
