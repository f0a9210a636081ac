// Sign-in through a proxy that has authenticated the user, and names them and their groups in
// headers (docs/sign-in.md).
//
//   X-Forwarded-User: ada
//   X-Forwarded-Groups: staff,hpc-climate     with the rule hpc-*=*:write, ada may write in climate
//   Purlin-Proxy-Secret: 6f1d...              or as the password of `Authorization: Basic`
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/http/server.h"
#include "proto/server_api.h"

namespace purlin {

struct GroupRule {
  // From GROUP=TEAM:ROLE or GROUP=admin. A * in GROUP matches any text, which a * in TEAM then
  // stands for. The GROUP * matches every user, even one without groups.
  static absl::StatusOr<GroupRule> Parse(std::string_view text);
  // Empty if it does not match, or would give a name that no team can have.
  std::optional<std::string> TeamOf(std::string_view name) const;

  std::string group;
  std::string team;
  pb::TokenRecord::Role role = pb::TokenRecord::READ;
};

struct ProxyOptions {
  std::string secret;  // empty if no proxy is believed
  // The defaults are what oauth2-proxy sends.
  std::string user_header = "X-Forwarded-User";
  std::string groups_header = "X-Forwarded-Groups";
  char separator = ',';
  std::vector<GroupRule> rules;
  std::string sign_out_url;
};

// The request's token if it has one, and otherwise the proxy's user. A browser sends the proxy's
// cookie with any site's request, so a user's POST must show that it comes from purlin's own page.
absl::StatusOr<Credentials> CredentialsOf(const HttpRequest& request, const ProxyOptions& proxy);

}  // namespace purlin
