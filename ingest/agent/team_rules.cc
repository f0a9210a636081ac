#include "ingest/agent/team_rules.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/strings.h"
#include "ingest/agent/users.h"

namespace purlin {

absl::StatusOr<TeamRule> TeamRule::Parse(std::string_view text) {
  constexpr std::array<std::string_view, 6> kKeys = {"account", "namespace", "partition",
                                                     "cluster", "user",      "group"};
  const size_t colon = text.find(':');
  TeamRule rule = {std::string(Trim(text.substr(0, colon)))};
  for (const std::string_view part : Split(text.substr(colon + 1), ',')) {
    const size_t equals = part.find('=');
    const std::string_view key = Trim(part.substr(0, equals));
    if (colon == std::string_view::npos || equals == std::string_view::npos ||
        std::ranges::find(kKeys, key) == kKeys.end()) {
      return InvalidArgument(
          "a rule is TEAM:KEY=PATTERN[,...] with the keys account, namespace, partition, cluster, "
          "user and group, not '%s'",
          text);
    }
    rule.conditions.emplace_back(key, Trim(part.substr(equals + 1)));
  }
  if (rule.conditions.empty()) return InvalidArgument("the rule '%s' has no condition", text);
  return rule;
}

std::string TeamByRules(std::span<const TeamRule> rules, const Origin& origin, uid_t owner) {
  const auto holds = [&](const std::pair<std::string, std::string>& condition) {
    const auto matches = [&](const std::string& value) {
      return fnmatch(condition.second.c_str(), value.c_str(), 0) == 0;
    };
    if (condition.first == "group")
      return origin.facts.contains("user") && std::ranges::any_of(GroupNames(owner), matches);
    const auto fact = origin.facts.find(condition.first);
    return fact != origin.facts.end() && matches(fact->second);
  };
  for (const TeamRule& rule : rules) {
    if (std::ranges::all_of(rule.conditions, holds)) return rule.team;
  }
  return "";
}

}  // namespace purlin
