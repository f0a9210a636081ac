// The flags that say where a server keeps things, for `serve` and `restore`.
#pragma once

#include <span>

#include "commands/command.h"
#include "store/store.h"

namespace purlin {

std::vector<FlagSpec> StoreFlags();
absl::StatusOr<StoreOptions> StoreOptionsOf(const Flags& client);

}  // namespace purlin
