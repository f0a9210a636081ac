// Entries of the fleet index as bytes, so that a server need not read every summary when it starts.
//
// An entry depends on the build's analyses and tables of GPUs, so only the build that saved one may
// load it. The bytes are therefore no stored format: they follow JobIndexEntry member by member.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/fleet/job_index_entry.h"
#include "base/status.h"

namespace purlin {

// Its names are released when the last copy of the pointer goes. `names` must outlive that.
std::shared_ptr<const JobIndexEntry> ShareEntry(JobIndexEntry entry, NamePool& names);

struct SavedEntry {
  std::string stem;  // of the job's revision
  std::shared_ptr<const JobIndexEntry> entry;
};

std::string EncodeIndexEntries(std::string_view build, std::span<const SavedEntry> entries);
// FailedPrecondition if another build encoded them.
absl::StatusOr<std::vector<SavedEntry>> DecodeIndexEntries(std::string_view build,
                                                           std::string_view bytes, NamePool& names);

}  // namespace purlin
