// The node's users and groups.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/status.h"

namespace purlin {

// The number, if it has no name.
std::string UserName(uid_t user);
std::vector<std::string> GroupNames(uid_t user);

// Gives up root for good. `group` serves for a user whom the node does not know. A process that is
// not root stays what it is.
absl::Status BecomeUser(uid_t user, gid_t group);

}  // namespace purlin
