// `purlin jobs remove`.
#pragma once

#include <span>
#include <string>

#include "proto/server_api.h"

namespace purlin {

struct RemovalOptions {
  bool dry_run = false;
  bool quiet = false;
};

// Before each job goes, it says which bundles and which acceptance depend on it. It asks nothing,
// since scripts run it. A dry run only says so.
absl::Status RemoveJobs(ServerApi& server, std::span<const std::string> names,
                        RemovalOptions options);

}  // namespace purlin
