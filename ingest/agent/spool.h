// The agent's folder of shards that await their acknowledgement. docs/agent.md has the format.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/byte_source.h"
#include "base/file_descriptor.h"
#include "proto/messages.h"
#include "proto/spool.pb.h"
#include "shard/workload.h"

namespace purlin {

// The message with its length and checksum, to end a file with.
std::string SpoolFooter(const google::protobuf::MessageLite& message);

// Why the spool takes no more captures, with the remedy.
absl::Status SpoolAtItsLimit();
absl::Status SpoolOnFullDisk();

// The shards of one capture.
struct SpooledCapture {
  // DataLoss if the footer is damaged.
  static absl::StatusOr<SpooledCapture> Open(const std::string& path);
  ShardRef ShardOf(const pb::SpoolEntry::Shard& shard) const;
  absl::Status Verify() const;

  pb::SpoolEntry entry;
  uint64_t shard_bytes = 0;
  std::shared_ptr<const ByteSource> file;
};

class Spool {
 public:
  // Makes it if need be. Fails if another agent has it, or if it is not a spool of this version.
  // ResourceExhausted if there is no room even for its folder and lock.
  static absl::StatusOr<Spool> Open(const std::string& folder);

  // These three may be called while an agent runs.
  static absl::StatusOr<pb::AgentState> ReadState(const std::string& folder);
  static bool IsInUse(const std::string& folder);
  // What its file system has left for entries, with room kept to rewrite the state. The folder need
  // not exist yet.
  static int64_t RoomOnDisk(const std::string& folder);

  absl::Status WriteState(const pb::AgentState& state);

  // A reader fills the new file. Keep gives it `read.entry` as its footer, and makes it an entry
  // that survives any crash.
  std::string new_entry_path() const { return folder_ + "/draft.tmp"; }
  absl::StatusOr<FileDescriptor> CreateNewEntry();
  absl::Status Keep(const SpooledCapture& read);
  absl::Status Remove(const std::string& id);

  std::string PathOf(const std::string& id) const { return folder_ + "/" + id + ".entry"; }
  const std::map<std::string, int64_t>& sizes() const { return sizes_; }  // by the capture's id
  int64_t bytes() const;

 private:
  // Comes before any other lasting file, but on a full disk not at the start.
  absl::Status WriteVersion();

  std::string folder_;
  bool has_version_ = false;
  FileDescriptor lock_;
  std::map<std::string, int64_t> sizes_;
};

}  // namespace purlin
