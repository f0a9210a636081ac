// Groups a job's shards by the process that wrote them, and finds what is stated about each.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/read_files.h"

namespace purlin {

struct Process {
  enum class Kind {
    kContext,  // no launches
    kTraced,   // its launches are a rank's own
    kPass,     // it ran a rank's launches again
  };

  std::vector<const ReadShard*> shards;
  Kind kind = Kind::kContext;
  std::optional<int> rank;
  std::string host;
  std::optional<int64_t> id;
  // Its folder, less the part that names a pass, and its name in a merged file.
  std::string place;
  // Processes of kind kPass with the same value belong to one run of the job.
  size_t run = 0;

  const ReadShard& first() const { return *shards.front(); }
  // The one with the most launches.
  const ReadShard& fullest() const;
};

struct JobProcesses {
  std::vector<Process> processes;  // by host, place and process id
  bool paths_mislead = false;      // what looks like a rank in them is none, and was not used
};

// `root` is the absolute path of the source's folder, whose name gives the rank if nothing in it
// does. The result points into `shards`.
JobProcesses FindProcesses(std::span<const ReadShard> shards, std::string_view root);

}  // namespace purlin
