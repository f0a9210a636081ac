#include "gateway/listings.h"

#include <algorithm>

#include "base/times.h"
#include "commands/common_flags.h"
#include "commands/flag_listing.h"
#include "commands/job_choice.h"
#include "commands/registry.h"
#include "commands/sentences.h"
#include "gateway/listing_parts.h"
#include "store/jobs.h"
#include "store/quotas.h"
#include "store/tokens.h"

namespace purlin {
namespace {

absl::StatusOr<Report> Tokens(const ListingContext& listing) {
  RETURN_IF_ERROR(listing.caller.Require(Right::kAdminister));
  ASSIGN_OR_RETURN(const std::vector<pb::TokenRecord> tokens,
                   ListTokens(*listing.parts.store.catalogue));
  Report report;
  Table& table = report.AddTable(
      "tokens", "Tokens", {{"Id"}, {"Team"}, {"Role"}, {"Created"}, {"Note", Style::kProse}});
  for (const pb::TokenRecord& token : tokens) {
    if (!listing.caller.sees_all_teams && token.team() != listing.caller.team) continue;
    table.rows.push_back({token.id(), token.team(), NameOfRole(token.role()),
                          FormatMoment(token.created()), token.note()});
  }
  return report;
}

absl::StatusOr<Report> WhoAmI(const ListingContext& listing) {
  const Caller& caller = listing.caller;
  Report report;
  report
      .AddTable("caller", "Caller",
                {{"Team"}, {"Role"}, {"All_Teams"}, {"User", Style::kPlain, caller.user.empty()}})
      .rows.push_back(
          {caller.team, NameOfRole(caller.role), caller.sees_all_teams, TextOrNull(caller.user)});
  if (caller.user.empty()) return report;
  Table& teams = report.AddTable("teams", "The user's teams", {{"Team"}, {"Role"}});
  for (const auto& [team, role] : caller.roles) teams.rows.push_back({team, NameOfRole(role)});
  return report;
}

absl::StatusOr<Report> Quotas(const ListingContext& listing) {
  const Caller& caller = listing.caller;
  ASSIGN_OR_RETURN(const auto teams,
                   UsageOfTeams(*listing.parts.store.catalogue,
                                caller.sees_all_teams ? std::nullopt : std::optional(caller.team)));
  Report report;
  Table& table =
      report.AddTable("quotas", "Stored shards, by team",
                      {{"Team"}, {"Jobs"}, {"Stored_Bytes"}, {"Quota_Bytes"}, {"Used(%)"}});
  for (const auto& [team, usage] : teams) {
    const auto most = static_cast<double>(usage.max_bytes.value_or(0));
    table.rows.push_back({team, usage.jobs, usage.bytes, usage.max_bytes,
                          most > 0 ? Cell(100 * static_cast<double>(usage.bytes) / most) : Cell()});
  }
  return report;
}

absl::StatusOr<Report> DescribeSite(const ListingContext& listing) {
  ASSIGN_OR_RETURN(const std::vector<std::string> teams, listing.Teams());
  Report report;
  Table& table = report.AddTable("teams", "Teams", {{"Team"}});
  for (const std::string& team : teams) table.rows.push_back({team});
  report.AddTable("server", "Server", {{"Address"}, {"TLS"}})
      .rows.push_back({listing.parts.grpc.address, listing.parts.grpc.uses_tls});
  return report;
}

struct Listing {
  CommandSpec spec;
  absl::StatusOr<Report> (*answer)(const ListingContext&);
};

CommandSpec ListingSpec(std::string_view name, std::string_view summary,
                        std::vector<FlagSpec> flags = {}) {
  return CommandSpec{.name = name,
                     .summary = summary,
                     .arguments = CommandSpec::Arguments::kNone,
                     .max_sources = 0,
                     .flags = std::move(flags),
                     .needs_server = true}
      .With(OutputFlags())
      .With(ServerFlags());
}

const std::vector<Listing>& AllListings();

absl::StatusOr<Report> FlagsOfRoutes(const ListingContext& /*listing*/) {
  std::vector<const CommandSpec*> commands;
  commands.reserve(ReportCommands().size() + AllListings().size());
  for (const Command& command : ReportCommands()) commands.push_back(&command.spec);
  for (const Listing& listing : AllListings()) commands.push_back(&listing.spec);
  return ListFlags(commands);
}

const std::vector<Listing>& AllListings() {
  static const std::vector<Listing> listings = {
      {ListingSpec("flags", "The flags of the commands that the server answers"), FlagsOfRoutes},
      {ListingSpec("jobs", "List, show, accept and remove stored jobs", JobListingFlags())
           .With(kJobChoiceFlags.specs()),
       ListStoredJobs},
      {ListingSpec("bundles", "The bundles", kListedNameFlag.specs()), ListStoredBundles},
      {ListingSpec("health", "Arrivals, unfinished jobs, live workers and troubles")
           .With(kJobChoiceFlags.specs()),
       ListHealth},
      {ListingSpec("captures", "The team's requests for captures, and how far each has come"),
       ListCaptures},
      {ListingSpec("site", "The teams that the caller may see, and the address to push to"),
       DescribeSite},
      {ListingSpec("quotas", "What each team has stored, and its quota"), Quotas},
      {ListingSpec("tokens", "The tokens"), Tokens},
      {ListingSpec("whoami", "The token's team and role"), WhoAmI},
  };
  return listings;
}

const Listing* FindListing(std::string_view name) {
  const std::vector<Listing>& listings = AllListings();
  const auto found =
      std::ranges::find(listings, name, [](const Listing& listing) { return listing.spec.name; });
  return found == listings.end() ? nullptr : &*found;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ListingContext::Teams() const {
  if (!caller.sees_all_teams) return std::vector{caller.team};
  return ListTeams(*parts.store.catalogue);
}

const CommandSpec* FindQueryCommand(std::string_view name) {
  if (const Listing* listing = FindListing(name)) return &listing->spec;
  const Command* command = FindReportCommand(name);
  return command == nullptr ? nullptr : &command->spec;
}

bool IsListing(std::string_view command) { return FindListing(command) != nullptr; }

absl::StatusOr<Report> AnswerListing(Query query, const ServerParts& parts, const Caller& caller) {
  const Listing& listing = *FindListing(query.command);
  RETURN_IF_ERROR(ValidateQuery(listing.spec, query));
  return listing.answer({query.flags, parts, caller, *DirectoryFor(parts, caller)});
}

absl::Status ChooseByName(const std::string& name, Query& query) {
  return kListedNameFlag.Edit(query.flags, [&](std::optional<std::string>& one) { one = name; });
}

}  // namespace purlin
