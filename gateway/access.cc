#include "gateway/access.h"

#include <algorithm>
#include <utility>

#include "base/strings.h"
#include "base/utf8.h"
#include "proto/names.h"
#include "store/tokens.h"

namespace purlin {
namespace {

using Token = pb::TokenRecord;

bool Has(Token::Role role, Right right) {
  switch (role) {
    case Token::READ:
      return right == Right::kRead || right == Right::kMonitor;
    case Token::WRITE:
      return right != Right::kAdminister;
    case Token::AGENT:
      return right == Right::kPush;
    case Token::MONITOR:
      return right == Right::kMonitor;
    default:
      return role == Token::ADMIN;
  }
}

// Unless they name a team, they act in the first in which they may do the most.
absl::StatusOr<Caller> CallerOfUser(const Credentials& credentials) {
  const auto& roles = credentials.roles;
  if (roles.empty()) {
    return absl::PermissionDeniedError(
        StrCat("no group of user ", credentials.user, " is mapped to a team on this server"));
  }
  const auto rank = [](const auto& each) {
    return std::pair(Has(each.second, Right::kAdminister), Has(each.second, Right::kChange));
  };
  auto chosen = std::ranges::max_element(roles, {}, rank);
  if (chosen->second != Token::ADMIN && !credentials.team.empty())
    chosen = roles.find(credentials.team);
  if (chosen == roles.end()) {
    return absl::PermissionDeniedError(
        StrCat("user ", credentials.user, " is not in team ", Printable(credentials.team)));
  }
  return Caller{.role = chosen->second,
                .token_id = "user/" + credentials.user,
                .team = chosen->first,
                .user = credentials.user,
                .roles = roles};
}

}  // namespace

absl::Status Caller::Require(Right right) const {
  if (Has(role, right)) return absl::OkStatus();
  const Token::Role needed = Has(Token::READ, right)    ? Token::READ
                             : Has(Token::WRITE, right) ? Token::WRITE
                                                        : Token::ADMIN;
  if (!user.empty()) {
    return absl::PermissionDeniedError(StrCat("this needs the role ", NameOfRole(needed),
                                              ", and yours in team ", team, " is ",
                                              NameOfRole(role)));
  }
  return absl::PermissionDeniedError(StrCat("this needs a token with the role ", NameOfRole(needed),
                                            ", and yours has the role ", NameOfRole(role)));
}

Access::Access(Catalogue& catalogue, const std::string& admin_token, double max_queries_per_second)
    : catalogue_(catalogue), admin_hash_(HashOfToken(admin_token)), rate_(max_queries_per_second) {}

absl::StatusOr<Caller> Access::CallerOfToken(const std::string& authorization) const {
  const std::vector<std::string_view> words = SplitWords(authorization);
  if (words.size() != 2 || !EqualsIgnoringCase(words[0], "Bearer")) {
    return absl::UnauthenticatedError("this needs a token, sent as `Authorization: Bearer TOKEN`");
  }
  Caller caller = {.role = Token::ADMIN, .team = kDefaultTeam};
  // Hashes are compared, so the time that it takes says nothing of the token.
  if (HashOfToken(words[1]) != admin_hash_) {
    const absl::StatusOr<Token> token = FindToken(catalogue_, words[1]);
    if (absl::IsNotFound(token.status()))
      return absl::UnauthenticatedError(
          "the token is not valid on this server, or has been revoked");
    RETURN_IF_ERROR(token.status());
    caller = {token->role(), token->id(), token->team()};
  }
  return caller;
}

absl::StatusOr<Caller> Access::Identify(const Credentials& credentials) const {
  ASSIGN_OR_RETURN(Caller caller, credentials.user.empty()
                                      ? CallerOfToken(credentials.authorization)
                                      : CallerOfUser(credentials));
  const bool site_wide = caller.role != Token::READ && caller.role != Token::WRITE;
  caller.sees_all_teams = site_wide && credentials.team.empty();
  if (credentials.team.empty() || credentials.team == caller.team) return caller;
  if (!site_wide)
    return absl::PermissionDeniedError(StrCat("the token is for team ", caller.team, " only"));
  RETURN_IF_ERROR(CheckTeam(credentials.team));
  caller.team = credentials.team;
  return caller;
}

absl::Status Access::CountQuery(const Caller& caller) {
  // The servers of a cluster pass queries on with it, and those have been counted.
  if (caller.token_id.empty()) return absl::OkStatus();
  // Ten seconds' worth, by judgement, so that a page can make all its queries at once.
  const double burst = std::max(1.0, 10 * rate_);
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex_);
  Allowance& left = allowances_.try_emplace(caller.token_id, Allowance{burst, now}).first->second;
  left = {std::min(burst,
                   left.queries + rate_ * std::chrono::duration<double>(now - left.time).count()),
          now};
  if (left.queries < 1) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("a token may make %g queries a second; wait a moment", rate_));
  }
  --left.queries;
  return absl::OkStatus();
}

}  // namespace purlin
