#include "gateway/http/proxy_sign_in.h"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "base/strings.h"
#include "base/utf8.h"
#include "gateway/access.h"
#include "proto/names.h"
#include "store/tokens.h"

namespace purlin {
namespace {

constexpr const char* kProxySecretHeader = "purlin-proxy-secret";
// A browser lets another site send a header of its own only with the server's leave, and this
// server never gives that.
constexpr const char* kOwnPageHeader = "purlin-page";

// What follows the scheme, if the header has that one.
std::string_view ValueOfScheme(std::string_view authorization, std::string_view scheme) {
  const std::vector<std::string_view> words = SplitWords(authorization);
  return words.size() == 2 && EqualsIgnoringCase(words[0], scheme) ? words[1] : "";
}

// A proxy may pass on the identity provider's JSON web token, which is not meant for purlin.
bool HasOwnToken(std::string_view authorization) {
  const std::string_view token = ValueOfScheme(authorization, "Bearer");
  const bool is_web_token = token.starts_with("eyJ") && std::ranges::count(token, '.') == 2;
  return !token.empty() && !is_web_token;
}

bool KnowsSecret(const HttpRequest& request, const std::string& secret) {
  std::string basic;
  absl::Base64Unescape(ToAbsl(ValueOfScheme(request.Header(kAuthorizationHeader), "Basic")),
                       &basic);
  // The user's name comes first and may hold colons itself, so the password is told by its length.
  const std::string password = ":" + secret;
  basic.erase(0, basic.size() - std::min(basic.size(), password.size()));
  // Hashes are compared, so the time that it takes says nothing of the secret.
  return HashOfToken(request.Header(kProxySecretHeader)) == HashOfToken(secret) ||
         HashOfToken(basic) == HashOfToken(password);
}

absl::Status RequireOwnPage(const HttpRequest& request) {
  // The second test holds even if the proxy has been told to let other sites in.
  const std::string site = request.Header("sec-fetch-site");
  if (!request.Header(kOwnPageHeader).empty() && (site.empty() || site == "same-origin"))
    return absl::OkStatus();
  return absl::PermissionDeniedError(
      "this request may have been forged by another site; without a token, a POST must come from "
      "purlin's own page, or have the header `Purlin-Page: 1`");
}

void GrantRoles(std::string_view groups, const ProxyOptions& proxy, Credentials& credentials) {
  // The roles that a rule can give, from the least to the most.
  static_assert(pb::TokenRecord::READ < pb::TokenRecord::WRITE &&
                pb::TokenRecord::WRITE < pb::TokenRecord::ADMIN);
  for (const std::string_view group : Split(groups, proxy.separator)) {
    for (const GroupRule& rule : proxy.rules) {
      const std::optional<std::string> team = rule.TeamOf(Trim(group));
      if (!team) continue;
      pb::TokenRecord::Role& role = credentials.roles.emplace(*team, rule.role).first->second;
      role = std::max(role, rule.role);
    }
  }
}

}  // namespace

absl::StatusOr<GroupRule> GroupRule::Parse(std::string_view text) {
  // A group's name may hold either sign, as an LDAP name or a URN does.
  const size_t equals = text.rfind('=');
  const std::string_view grant = equals == std::string_view::npos ? "" : text.substr(equals + 1);
  const std::vector<std::string_view> parts = Split(grant, ':');
  GroupRule rule = {std::string(Trim(text.substr(0, equals))), std::string(Trim(parts[0]))};
  const std::string role = Lower(Trim(parts.back()));
  if (parts.size() == 1 && role == "admin" && !rule.group.empty()) {
    rule.team = kDefaultTeam;
    rule.role = pb::TokenRecord::ADMIN;
  } else if (parts.size() == 2 && (role == "read" || role == "write") && !rule.group.empty()) {
    rule.role = role == "read" ? pb::TokenRecord::READ : pb::TokenRecord::WRITE;
  } else {
    return InvalidArgument("'%s' is not GROUP=TEAM:read, GROUP=TEAM:write or GROUP=admin",
                           Printable(text));
  }
  const auto stars = std::ranges::count(rule.group, '*');
  if (stars > 1 || std::ranges::count(rule.team, '*') > stars)
    return InvalidArgument("in '%s', the group may have one *, and the team one if the group has",
                           Printable(text));
  std::string example = rule.team;
  std::ranges::replace(example, '*', 'x');
  RETURN_IF_ERROR(CheckTeam(example));
  return rule;
}

std::optional<std::string> GroupRule::TeamOf(std::string_view name) const {
  const size_t star = group.find('*');
  if (star == std::string::npos) return name == group ? std::optional(team) : std::nullopt;
  const std::string_view before = std::string_view(group).substr(0, star);
  const std::string_view after = std::string_view(group).substr(star + 1);
  if (name.size() + 1 < group.size() || !name.starts_with(before) || !name.ends_with(after))
    return std::nullopt;
  std::string chosen = team;
  if (const size_t place = chosen.find('*'); place != std::string::npos)
    chosen.replace(place, 1, name.substr(star, name.size() + 1 - group.size()));
  return CheckTeam(chosen).ok() ? std::optional(chosen) : std::nullopt;
}

absl::StatusOr<Credentials> CredentialsOf(const HttpRequest& request, const ProxyOptions& proxy) {
  Credentials credentials = {request.Header(kAuthorizationHeader), request.Header(kTeamHeader)};
  const std::string user(Trim(request.Header(Lower(proxy.user_header))));
  if (proxy.secret.empty() || user.empty() || HasOwnToken(credentials.authorization))
    return credentials;
  if (!KnowsSecret(request, proxy.secret)) {
    return absl::UnauthenticatedError(
        "the request names a user, but does not carry the secret of this server's proxy");
  }
  if (request.method != "GET") RETURN_IF_ERROR(RequireOwnPage(request));
  credentials.authorization.clear();
  credentials.user = ToValidUtf8(user);
  RETURN_IF_ERROR(CheckName("user", credentials.user));
  GrantRoles(request.Header(Lower(proxy.groups_header)), proxy, credentials);
  return credentials;
}

}  // namespace purlin
