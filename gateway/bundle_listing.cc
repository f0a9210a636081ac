// The listing `bundles`.
#include <algorithm>

#include "base/strings.h"
#include "gateway/listing_parts.h"
#include "store/bundles.h"

namespace purlin {

absl::StatusOr<Report> ListStoredBundles(const ListingContext& listing) {
  ASSIGN_OR_RETURN(const std::optional<std::string> name, kListedNameFlag.Read(listing.flags));
  std::vector<std::string> teams = {listing.caller.team};
  if (!name) {
    ASSIGN_OR_RETURN(teams, listing.Teams());
  }
  Report report;
  Table& all = report.AddTable("bundles", "Bundles",
                               {{"Bundle"}, {"Jobs"}, {"Members", Style::kProse}, {"Team"}});
  Table& members =
      report.AddTable("members", "Members",
                      {{"Bundle"}, {"Member"}, {"Job"}, {"Weight"}, {"Team", Style::kPlain, true}});
  all.hidden = name.has_value();
  members.hidden = !name;
  bool of_other_teams = false;
  for (const std::string& team : teams) {
    const TeamJobs jobs(*listing.parts.store.catalogue, team);
    std::vector<pb::BundleRecord> bundles;
    if (name) {
      ASSIGN_OR_RETURN(bundles.emplace_back(), FindBundle(jobs, *name));
    } else {
      ASSIGN_OR_RETURN(bundles, ListBundles(jobs));
    }
    for (const pb::BundleRecord& bundle : bundles) {
      std::vector<std::string> names;
      for (const pb::BundleRecord::Member& member : bundle.members()) {
        names.push_back(member.name());
        members.rows.push_back(
            {bundle.name(), member.name(), member.job(), WholeIfExact(member.weight()), team});
        if (name && absl::IsNotFound(jobs.Find(member.job()).status()))
          report.warnings.push_back(DescribeMissingMember(bundle.name(), member.job()));
      }
      all.rows.push_back({bundle.name(), names.size(), ListSome(names, 4), team});
      of_other_teams |= team != listing.caller.team;
    }
  }
  all.columns.back().hidden = !of_other_teams;
  return report;
}

}  // namespace purlin
