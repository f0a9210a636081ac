// The fuzz targets. Any input may be refused, but none may crash, hang or garble the output.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace purlin {

// OK if the input was accepted.
using FuzzTarget = std::function<absl::Status(std::string_view input)>;

// `folder` is one that seeds.py made. Its name picks a parser, unless it holds a job. Then the
// input takes the place of the file that the folder names, or else is a request about the job.
absl::StatusOr<FuzzTarget> OpenFuzzTarget(const std::string& folder);

// Writes the shards of the jobs below `root` as the seeds of `shard` and `open_shard`, and the
// folded job of `replay` as that of `partial`.
absl::Status WriteShardSeeds(const std::string& root);

}  // namespace purlin
