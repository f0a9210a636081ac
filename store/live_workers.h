// The workers of a cluster that are running now, as they list themselves in the catalogue.
#pragma once

#include <string>
#include <vector>

#include "store/catalogue.h"

namespace purlin {

struct LiveWorker {
  // It states no build. It would drop settings that it does not know from a push, and answer with
  // the figures and summaries of its own release.
  bool is_of_first_release() const { return build.empty(); }

  std::string address;
  std::string build;
};

// In order of address.
absl::StatusOr<std::vector<LiveWorker>> ListLiveWorkers(Catalogue& catalogue);
absl::StatusOr<std::vector<std::string>> ListWorkersOfFirstRelease(Catalogue& catalogue);

// The change that lists it, for as long as this process keeps in touch.
Transaction ListingOf(const LiveWorker& worker);
Transaction EndOfListing(const std::string& address);

}  // namespace purlin
