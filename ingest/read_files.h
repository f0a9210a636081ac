// Reads a job's files into shards, on all cores, and notes what decides each shard's rank.
//
// A file's format is told from its first bytes (formats/format.h). A file that no reader knows is
// passed over. One that should be readable and is not becomes a shard that only carries a warning,
// so that the warning is stored with the job.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_stamp.h"
#include "base/progress.h"
#include "base/scratch.h"
#include "ingest/find_files.h"
#include "ingest/parallel_ranks.h"
#include "proto/messages.h"

namespace purlin {

// The format of a shard that only carries the warning about its file. Frozen: stored in shards.
inline constexpr std::string_view kUnreadableFormat = "unreadable";

struct ReadShard {
  // As the file states it, or failing that its path.
  std::optional<int> StatedRank() const;
  // Whether it can make a rank of its process.
  bool records_process() const { return launches > 0 || host_only; }

  std::string path;  // the file's; its second shard has "#2" after it, and so on
  std::string location;
  FileStamp stamp;  // from before the file was read
  std::shared_ptr<const ByteSource> bytes;
  // Of a PyTorch trace with host events and no kernel: the shard as it was read.
  std::shared_ptr<const ByteSource> host_bytes;

  std::string folder;
  std::string prefix;
  int part = 0;              // among the shards of its file
  bool in_workload = false;  // its folder is one of rocprof-compute's
  bool unreadable = false;   // it only carries the warning about its file
  bool cpu_only = false;     // it is unreadable because its process has no GPU events
  bool host_only = false;    // it has no kernel, and is used since the source has none
  bool named = false;        // its file was named by the user

  std::string format;
  pb::ShardInfo::Role role = pb::ShardInfo::CONTEXT;
  int precedence = 0;
  std::optional<int> rank;       // as the file states it
  bool rank_past_limit = false;  // as the file states it, or failing that its path
  int world_size = 0;            // 0 if the file does not state it
  std::optional<ParallelRanks> parallel_ranks;
  std::optional<int64_t> process_id;
  std::string host;
  std::string application;   // a merged file's name for the process
  bool merged = false;       // it is one process of a merged PyTorch trace
  bool mixes_ranks = false;  // it seems to hold several ranks that cannot be told apart
  bool is_capture = false;
  bool has_host_activity = false;
  bool has_skips = false;

  int64_t launches = 0;
  int64_t first_start = 0;  // both 0 if no launch is timed
  int64_t last_end = 0;
  uint64_t gpus = 0;          // of its launches: a bit for each id, modulo 64
  bool gpu_ordinals = false;  // as in pb::ShardInfo
  size_t counters = 0;
  uint64_t counter_set = 0;  // a checksum of the counters' names; 0 if there are none
};

struct ReadFilesResult {
  std::vector<ReadShard> shards;      // in the order of the files
  std::vector<std::string> problems;  // files that should have been readable, with the cause
  std::vector<std::string> unknown;   // paths of files that no profiler wrote
  std::vector<std::string> derived;   // paths of files that only repeat others
};

// Fails only if a file that the user named is of no use, or the machine fails.
absl::StatusOr<ReadFilesResult> ReadFiles(const FoundFiles& found,
                                          const std::shared_ptr<ScratchSpace>& scratch,
                                          Progress* progress);

}  // namespace purlin
