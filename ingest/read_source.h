// Turns local files and folders into the shards of a job: finds the profiler's files, reads them
// on all cores, drops copies, and gives each shard its rank. Nothing is written to the input.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/file_stamp.h"
#include "base/progress.h"
#include "base/status.h"
#include "proto/query.h"
#include "shard/workload.h"

namespace purlin {

struct LocalFile {
  std::string location;
  FileStamp stamp;  // from before it was read
};

// ShardRef::path to the file that the shard was read from, whose digest a push sends.
using LocalFiles = std::map<std::string, LocalFile>;

struct LocalWorkload {
  Workload workload;
  std::vector<LocalFiles> files;  // for each job
  // Files that were passed over because they are not profiler output, or are copies. These are for
  // standard error, not for the report, so that a log beside the data changes no result.
  std::vector<std::string> notes;
};

// `source` is of kind kPaths or kBundleFolder. It is an error if no file holds a launch.
absl::StatusOr<LocalWorkload> ReadSource(const Source& source, Progress* progress = nullptr);

}  // namespace purlin
