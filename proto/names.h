// What a job, bundle, team or label may be called. Errors say what is wrong with the name.
#pragma once

#include <string_view>

#include "base/status.h"
#include "proto/messages.h"
#include "proto/records.pb.h"

namespace purlin {

// Removing a job and its replacement deletes a key for every label of both, in one transaction.
inline constexpr int kMaxLabels = 48;

// Any UTF-8 text of 1 to 512 bytes without control characters. `kind` is "job", "bundle" or such.
absl::Status CheckName(std::string_view kind, std::string_view name);
// Letters, digits and . _ - @, since it stands inside keys and headers.
absl::Status CheckTeam(std::string_view team);
absl::Status CheckSettings(const pb::JobSettings& settings);

// From "NAME=VALUE".
absl::StatusOr<pb::Property> ParseLabel(std::string_view text);
// "open", "merging", "done" or "failed". Whatever it is, a job can be read if it has a revision.
std::string_view StateOf(const pb::JobRecord& job);

// "a=1, b=2"
std::string DescribeLabels(const Properties& labels);

}  // namespace purlin
