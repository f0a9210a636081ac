// Sorts the launches of one CSV file into a shard for each process. A merged file names its
// processes; in files that were simply joined, dispatch ids start again.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "ingest/formats/csv/launch_columns.h"
#include "ingest/formats/format.h"

namespace purlin {

class FileProcesses {
 public:
  // `info` starts the info of every shard. Without `may_be_joined`, ids may repeat in a process.
  FileProcesses(ReadContext& context, pb::ShardInfo info, bool may_be_joined)
      : context_(context), info_(std::move(info)), may_be_joined_(may_be_joined) {}

  struct Place {
    size_t process;
    size_t row;
  };
  // Brings `texts.in_file` up to date, before the rows of its batch are added.
  void Number(BatchTexts& texts);
  // `section` counts the times that the header has come again.
  Place Add(const LaunchRow& launch, const BatchTexts& texts, int64_t section);

  ShardWriter& shard(size_t process) { return processes_[process].shard; }
  size_t rows(size_t process) const { return processes_[process].rows; }

  // Gives the file's skips to its first shard.
  void Finish(const Skips& skips);

 private:
  struct Process {
    explicit Process(ShardWriter& writer) : shard(writer), launches(writer) {}
    bool Has(int64_t id) const;
    void Note(int64_t id);

    ShardWriter& shard;
    LaunchWriter launches;
    absl::flat_hash_map<uint32_t, int64_t> kernels;  // the shard's number for the file's
    size_t rows = 0;
    bool rounded = false;
    absl::flat_hash_map<int64_t, uint64_t> ids;  // a bit each, in words of 64
    uint64_t* last_word = nullptr;               // the one with `last_id`
    int64_t highest_id = kNullInt;
    int64_t last_id = kNullInt;
    int64_t last_thread = kNullInt;
  };
  // Application, GUID and process id.
  using Name = std::tuple<uint32_t, uint32_t, int64_t>;
  // The processes that the file does not tell apart by name.
  struct UnnamedProcesses {
    size_t latest;
    int64_t section;
    absl::flat_hash_map<int64_t, size_t> by_thread;
  };

  size_t ProcessOf(const LaunchRow& launch, const Name& name, int64_t section);
  size_t Start(const LaunchRow& launch, const Name& name);

  ReadContext& context_;
  pb::ShardInfo info_;
  bool may_be_joined_;
  bool joined_ = false;
  std::deque<Process> processes_;
  StringPool texts_;
  std::map<Name, UnnamedProcesses> names_;
};

}  // namespace purlin
