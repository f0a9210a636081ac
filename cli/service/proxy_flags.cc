#include "cli/service/proxy_flags.h"

#include "base/strings.h"
#include "commands/client/connect.h"

namespace purlin {

void BindProxyFlags(FlagSet& flags, ProxyArguments& given) {
  const auto add_rule = [&given](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(given.proxy.rules.emplace_back(), GroupRule::Parse(text));
    return absl::OkStatus();
  };
  flags.Add("--proxy-secret-file", given.secret_file, "FILE",
            "Take the user and groups from the headers of a proxy that sends this secret");
  flags
      .AddParsed("--proxy-group", "GROUP=TEAM:ROLE",
                 "Give a group the role read or write in a team; or GROUP=admin", add_rule)
      .Repeated();
  flags.Add("--proxy-user-header", given.proxy.user_header, "NAME",
            "Where the proxy names the user (default X-Forwarded-User)");
  flags.Add("--proxy-groups-header", given.proxy.groups_header, "NAME",
            "Where it lists their groups (default X-Forwarded-Groups)");
  flags.Add("--proxy-groups-separator", given.separator, "CHARACTER",
            "What stands between two groups (default a comma)");
  flags.Add("--proxy-sign-out", given.proxy.sign_out_url, "URL",
            "Where the page's link to sign out leads, such as /oauth2/sign_out");
}

absl::StatusOr<ProxyOptions> ProxyOptionsOf(const ProxyArguments& given) {
  ProxyOptions proxy = given.proxy;
  if (given.secret_file.has_value() == proxy.rules.empty())
    return InvalidArgument("--proxy-secret-file and --proxy-group go together");
  if (!given.secret_file) return proxy;
  ASSIGN_OR_RETURN(proxy.secret, ReadSecretFile(*given.secret_file));
  if (given.separator.size() != 1)
    return InvalidArgument("--proxy-groups-separator is one character, not '%s'", given.separator);
  proxy.separator = given.separator[0];
  for (const GroupRule& rule : proxy.rules) {
    if (!Contains(rule.group, given.separator)) continue;
    return InvalidArgument(
        "--proxy-group: '%s' can never match, since it holds the separator of groups; have the "
        "proxy use another, and give it as --proxy-groups-separator",
        rule.group);
  }
  const std::string& url = proxy.sign_out_url;
  if (!url.empty() && !url.starts_with('/') && !url.starts_with("https://") &&
      !url.starts_with("http://")) {
    return InvalidArgument("--proxy-sign-out starts with / or https://, unlike '%s'", url);
  }
  return proxy;
}

absl::StatusOr<std::string> ReadSecretFile(const std::string& path) {
  // 16 hexadecimal digits are 64 bits, which cannot be guessed over a network.
  constexpr size_t kMinBytes = 16;
  ASSIGN_OR_RETURN(std::string secret, ReadTokenFile(path));
  if (secret.size() >= kMinBytes) return secret;
  return InvalidArgument(
      "%s: a token of under %d characters could be guessed; try `openssl rand -hex 16`", path,
      kMinBytes);
}

}  // namespace purlin
