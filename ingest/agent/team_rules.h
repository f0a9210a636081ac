// The site's table of which jobs belong to which team.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ingest/agent/origin.h"

namespace purlin {

struct TeamRule {
  // "TEAM:KEY=PATTERN[,KEY=PATTERN...]", with shell patterns that must all match.
  static absl::StatusOr<TeamRule> Parse(std::string_view text);

  std::string team;
  std::vector<std::pair<std::string, std::string>> conditions;
};

// That of the first rule that matches; empty if none does.
std::string TeamByRules(std::span<const TeamRule> rules, const Origin& origin, uid_t owner);

}  // namespace purlin
