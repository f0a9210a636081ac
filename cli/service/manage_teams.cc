// The commands `token` and `quota`, which say what a team may do and store.
#include <cmath>

#include "base/numbers.h"
#include "base/strings.h"
#include "cli/service/commands.h"
#include "cli/service/verbs.h"
#include "commands/client/connect.h"
#include "commands/client/print_report.h"
#include "commands/remote_worker.h"
#include "store/tokens.h"

namespace purlin {
namespace {

struct TokenArguments {
  std::string role = "read";
  std::string note;
};

void BindTokenFlags(FlagSet& flags, TokenArguments& options) {
  flags.Add("--role", options.role, "ROLE", "What a new token may do (default read)")
      .Choices({"read", "write", "agent", "monitor", "admin"});
  flags.Add("--note", options.note, "TEXT", "Who or what a new token is for");
}

constexpr FlagTable<TokenArguments> kTokenFlags = {BindTokenFlags, FlagSpec::Use::kClient};

absl::StatusOr<int> Token(const Invocation& invocation) {
  ASSIGN_OR_RETURN(const TokenArguments options, kTokenFlags.Read(invocation.client));
  const Verb verb(invocation);
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect(invocation.client));
  if (verb.Is("list", 0, 0)) return PrintListing(*server, "tokens", invocation);
  if (verb.Is("whoami", 0, 0)) return PrintListing(*server, "whoami", invocation);
  if (verb.Is("revoke", 1, 1)) {
    pb::RevokeTokenRequest request;
    request.set_id(verb.words()[0]);
    return NoteIfDone(server->RevokeToken(request), "revoked token " + request.id(), invocation);
  }
  if (!verb.Is("create", 0, 0))
    return InvalidArgument("token takes list, whoami, create or revoke ID");
  pb::TokenRecord wanted;
  pb::TokenRecord::Role role = pb::TokenRecord::READ;
  pb::TokenRecord::Role_Parse(Upper(options.role), &role);
  wanted.set_role(role);
  wanted.set_note(options.note);
  ASSIGN_OR_RETURN(const pb::CreateTokenResponse made, server->CreateToken(wanted));
  const bool of_one_team = role == pb::TokenRecord::READ || role == pb::TokenRecord::WRITE;
  return NoteIfDone(WriteToStandardOutput(made.token() + "\n"),
                    StrCat("token ", made.record().id(), " has the role ", NameOfRole(role),
                           of_one_team ? " in team " + made.record().team() : " for all teams",
                           ", and cannot be shown again"),
                    invocation);
}

// From "500GB", "1.5 TiB" or "0".
absl::StatusOr<int64_t> ParseByteSize(std::string_view text) {
  constexpr std::string_view kPrefixes = "KMGTP";
  const size_t end = text.find_last_of("0123456789") + 1;
  const std::optional<double> number = ParseDouble(Trim(text.substr(0, end)));
  const std::string unit = Upper(Trim(text.substr(end)));
  std::optional<double> factor;
  if (unit == "B" || (unit.empty() && number == 0)) factor = 1;
  for (size_t i = 0; i < kPrefixes.size(); ++i) {
    const std::string prefix(1, kPrefixes[i]);
    if (unit == prefix || unit == prefix + "B") factor = std::pow(1000.0, i + 1);
    if (unit == prefix + "I" || unit == prefix + "IB") factor = std::pow(1024.0, i + 1);
  }
  if (!number || !factor || *number < 0 || *number * *factor > 1e18)
    return InvalidArgument("a size has a unit, as in 500GB or 2TiB, and '%s' is not one", text);
  return std::llround(*number * *factor);
}

absl::StatusOr<int> Quota(const Invocation& invocation) {
  const Verb verb(invocation);
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect(invocation.client));
  if (verb.Is("list", 0, 0)) return PrintListing(*server, "quotas", invocation);
  if (!verb.Is("set", 1, 2) && !verb.Is("remove", 0, 0))
    return InvalidArgument("quota takes list, set SIZE or remove, and --team TEAM");
  // For its name, which the note gives, since the admin's own team is easily meant by mistake.
  ASSIGN_OR_RETURN(const Report caller, AskServer(*server, {.command = "whoami"}));
  pb::Quota quota;
  quota.set_team(std::get<std::string>(caller.tables.at(0).rows.at(0).at(0).value()));
  if (verb.Is("remove", 0))
    return NoteIfDone(server->SetQuota(quota), StrCat("team ", quota.team(), " has no quota now"),
                      invocation);
  ASSIGN_OR_RETURN(const int64_t bytes, ParseByteSize(Join(verb.words(), " ")));
  quota.set_max_bytes(bytes);
  return NoteIfDone(server->SetQuota(quota),
                    StrCat("team ", quota.team(), " may store ",
                           HumanQuantity(static_cast<double>(bytes), "B"), " of shards"),
                    invocation);
}

}  // namespace

Command TokenCommand() {
  return {CommandSpec{
              .name = "token",
              .summary = "Make, list and revoke tokens",
              .arguments = CommandSpec::Arguments::kWords,
              .arguments_help = "[list | whoami | create | revoke ID]",
              .flags = kTokenFlags.specs(),
              .examples = {"purlin token create --team climate --role write --note CI > ci.token",
                           "purlin token revoke 3fa85f64c2d1"},
          }
              .With(OutputFlags())
              .With(ServerFlags()),
          Token};
}

Command QuotaCommand() {
  return {CommandSpec{
              .name = "quota",
              .summary = "Show how much each team has stored, and cap it",
              .arguments = CommandSpec::Arguments::kWords,
              .arguments_help = "[list | set SIZE | remove]",
              .examples = {"purlin quota set 500GB --team climate", "purlin quota"},
          }
              .With(OutputFlags())
              .With(ServerFlags()),
          Quota};
}

}  // namespace purlin
