// The agent's folder of shards that await their acknowledgement. docs/agent.md has the format.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/byte_source.h"
#include "base/file_descriptor.h"
#include "proto/messages.h"
#include "proto/spool.pb.h"
#include "proto/workload.h"

namespace purlin {

// The message with its length and checksum, to end a file with.
std::string SpoolFooter(const google::protobuf::MessageLite& message);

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
  static absl::StatusOr<Spool> Open(const std::string& folder);

  // These two may be called while an agent runs.
  static absl::StatusOr<pb::AgentState> ReadState(const std::string& folder);
  static bool IsInUse(const std::string& folder);

  absl::Status WriteState(const pb::AgentState& state) const;

  // A reader fills the draft. Keep gives it `read.entry` as its footer, and makes it an entry that
  // survives any crash.
  std::string draft() const { return folder_ + "/draft.tmp"; }
  absl::Status Keep(const SpooledCapture& read);
  absl::Status Remove(const std::string& id);

  std::string PathOf(const std::string& id) const { return folder_ + "/" + id + ".entry"; }
  const std::map<std::string, int64_t>& sizes() const { return sizes_; }  // by the capture's id
  int64_t bytes() const;

 private:
  std::string folder_;
  FileDescriptor lock_;
  std::map<std::string, int64_t> sizes_;
};

}  // namespace purlin
