// What the listings share, and those that have a file of their own.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "commands/flags.h"
#include "gateway/session.h"

namespace purlin {

struct ListingContext {
  const Flags& flags;
  const ServerParts& parts;
  const Caller& caller;
  JobDirectory& jobs;

  // Those that the caller may see. Of the others' teams, only those that have a job.
  absl::StatusOr<std::vector<std::string>> Teams() const;
};

inline constexpr FlagTable<std::optional<std::string>> kListedNameFlag = {
    [](FlagSet& flags, std::optional<std::string>& name) {
      flags.Add("--name", name, "NAME", "Show only the one with this name");
    }};

// The table `jobs`, with its rows in this order.
Table& AddJobs(std::span<const pb::JobRecord* const> jobs, std::string title, Report& report,
               bool hide_labels = false);

std::vector<FlagSpec> JobListingFlags();
absl::StatusOr<Report> ListStoredJobs(const ListingContext& listing);
absl::StatusOr<Report> ListStoredBundles(const ListingContext& listing);
absl::StatusOr<Report> ListHealth(const ListingContext& listing);
absl::StatusOr<Report> ListCaptures(const ListingContext& listing);

}  // namespace purlin
