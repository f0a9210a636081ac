// What a reader of one file format provides. A new format is one reader and one line in formats.cc.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_stream.h"
#include "base/scratch.h"
#include "shard/shard_writer.h"

namespace purlin {

// Bounds the memory that one file's columns can take. All the passes of an MI300X together have
// under 3,000.
inline constexpr size_t kMaxCounters = 1 << 16;

absl::Status CheckCounterCount(size_t counters);

struct InputFile {
  std::string location;  // where to open it
  std::string path;      // within the source, with '/' between folders
  uint64_t size = 0;
  bool in_workload = false;  // its folder is one of rocprof-compute's
  // Its first kHeadBytes, or more of a table with very long lines, after gzip and text encodings
  // are undone. Held only while it is recognised and read.
  std::string head;

  // Enough for a header and a first row of 3,000 counters, and cheap to read from every file.
  static constexpr size_t kHeadBytes = 256 << 10;
  std::string_view folder() const;  // of `path`, without a final '/'
  std::string_view name() const;    // the last part of `path`, without a final .gz
};

// The state of reading one file.
class ReadContext {
 public:
  ReadContext(const InputFile& file, std::shared_ptr<ScratchSpace> scratch, Progress* progress)
      : file_(file), scratch_(std::move(scratch)), progress_(progress) {}

  const InputFile& file() const { return file_; }

  // The file from its start, inflated. OpenText also undoes text encodings. Damage to the gzip
  // stream is reported for the reader. The stream lives as long as the context.
  absl::StatusOr<ByteStream*> OpenBytes();
  absl::StatusOr<ByteStream*> OpenText();

  // Most files make one shard; one that holds several ranks or processes makes one for each. The
  // reader fills it and leaves finishing it to the caller.
  ShardWriter& NewShard(pb::ShardInfo::Role role);
  // Finishes one shard ahead of the others, to free its memory.
  absl::Status FinishEarly(ShardWriter& shard, std::string_view format);
  // Forgets all shards, so that the file can be read in another way.
  void DiscardShards() { shards_.clear(); }

  // For a reader that escapes undecodable bytes itself. Those left in a shard's names are escaped
  // and reported for it.
  void NoteEscapedText() { has_escaped_ = true; }

  // For a failure of the machine that the reader cannot return. It voids all that was read.
  void Fail(const absl::Status& status) { failure_.Update(status); }
  const absl::Status& failure() const { return failure_; }

  // Finishes the shards, with `format` as their format.
  absl::StatusOr<std::vector<std::shared_ptr<const ByteSource>>> Finish(std::string_view format);

 private:
  struct Slot {
    std::unique_ptr<ShardWriter> writer;  // null once it is finished
    std::shared_ptr<const ByteSource> bytes;
  };
  absl::Status FinishSlot(Slot& slot, std::string_view format);

  const InputFile& file_;
  std::shared_ptr<ScratchSpace> scratch_;
  Progress* progress_;
  std::vector<std::unique_ptr<ByteStream>> streams_;
  std::vector<Slot> shards_;
  absl::Status failure_;
  bool has_escaped_ = false;
};

struct Format {
  std::string_view name;  // frozen: stored in shards

  // By content. A name may help only where the content cannot tell.
  bool (*recognises)(const InputFile& file);

  // Damage to a record is counted in the shard's skips (shard/skips.h). An error leaves out the
  // whole file, with a warning if others remain; its message need not name the file. Null for files
  // that hold nothing new, such as another tool's results.
  absl::Status (*read)(ReadContext& context);

  // Optional: true if one of the names in the file's folder makes it a mere copy.
  bool (*superseded)(const InputFile& file, std::span<const std::string> names_beside) = nullptr;
};

// The first format that recognises the file, or null.
const Format* RecogniseFormat(const InputFile& file);

}  // namespace purlin
