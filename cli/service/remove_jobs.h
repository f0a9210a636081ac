// `purlin jobs remove`.
#pragma once

#include <span>
#include <string>

#include "proto/query.h"
#include "proto/server_api.h"

namespace purlin {

// Before each job goes, it says which bundles and which acceptance depend on it. It asks nothing,
// since scripts run it. With --dry-run it only says so.
absl::Status RemoveJobs(ServerApi& server, std::span<const std::string> names, const Flags& client);

}  // namespace purlin
