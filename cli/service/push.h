// Pushing a local source, for `push`, `profile` and `demo`.
#pragma once

#include <span>

#include "commands/command.h"
#include "proto/server_api.h"

namespace purlin {

// --label, --expected-ranks and --gpu-hours, as flags of the client.
std::vector<FlagSpec> JobSettingFlags();
// From those, --arch and --time.
absl::StatusOr<pb::JobSettings> JobSettingsOf(const Flags& client);

// As the flags of `push` say.
absl::Status PushSource(ServerApi& server, const Source& source, const Flags& client);

}  // namespace purlin
