// The reports on what a server holds: its jobs, bundles, tokens and health.
#pragma once

#include <string_view>

#include "gateway/session.h"

namespace purlin {

bool IsListing(std::string_view command);
absl::StatusOr<Report> AnswerListing(Query query, const ServerParts& parts, const Caller& caller);

}  // namespace purlin
