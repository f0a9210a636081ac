// A list of shard records, kept as the bytes of a pb::Manifest and parsed one record at a time. A
// large job has 100,000 of them, and as messages they take far more memory.
#pragma once

#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "proto/messages.h"
#include "proto/records.pb.h"

namespace purlin {

class Manifest {
 public:
  // For a range-based loop. A record is valid until the next step.
  class Cursor {
   public:
    explicit Cursor(std::string_view bytes) : rest_(bytes) { ++*this; }
    const pb::ShardRecord& operator*() const { return field_.shards(0); }
    Cursor& operator++();
    bool operator==(std::default_sentinel_t /*end*/) const { return field_.shards().empty(); }
    // At the end, any that could not be parsed.
    size_t bytes_left() const { return rest_.size(); }

   private:
    std::string_view rest_;
    pb::Manifest field_;
  };

  static absl::StatusOr<Manifest> Parse(std::string bytes);

  void Add(const pb::ShardRecord& shard);

  Cursor begin() const { return Cursor(bytes_); }
  static std::default_sentinel_t end() { return {}; }
  int size() const { return size_; }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
  int size_ = 0;
};

// Gives the records of a few ranks without parsing the others.
class ManifestByRank {
 public:
  // Its records are in order of rank, as those of a stored manifest are.
  explicit ManifestByRank(Manifest manifest);

  // From the rank `first` up to `end`, which is not included.
  absl::StatusOr<Manifest> OfRanks(int64_t first, int64_t end) const;
  size_t bytes() const { return manifest_.bytes().size(); }

 private:
  Manifest manifest_;
  std::vector<std::pair<int, size_t>> starts_;  // each rank, and where its bytes begin
};

}  // namespace purlin
