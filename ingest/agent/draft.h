// From a capture to a spool entry. A confined reader writes the shards, and the agent then says
// whose they are.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ingest/agent/origin.h"
#include "ingest/agent/spool.h"

namespace purlin {

// If the folder cannot be read, or needs more than `room` bytes, the footer says only that.
absl::Status WriteDraft(const std::string& folder, int64_t room, const FileDescriptor& output);

struct SiteSettings {
  pb::JobSettings settings;  // from the agent's flags, which win
  // The server's rules for a label, and for how many a job may have.
  std::function<absl::StatusOr<pb::Property>(std::string_view)> parse_label;
  int max_labels = 0;
};

// Gives the shards their ranks in the job, and the entry the job's settings.
absl::Status CompleteDraft(const Capture& capture, const Origin& origin, const SiteSettings& site,
                           pb::SpoolEntry& entry);

}  // namespace purlin
