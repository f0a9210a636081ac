// Reads what LaneWriter wrote, and of that only the chunks that a question needs.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/timeline/cached_bytes.h"
#include "analysis/timeline/lane_writer.h"
#include "base/intervals.h"

namespace purlin {

// For one thread, and for one query: it holds on to all that it has read.
class LaneReader {
 public:
  static absl::StatusOr<LaneReader> Open(CachedBytes bytes);

  const cached::LaneIndex& index() const { return index_; }
  int64_t size() const { return index_.slices().rows(); }

  // What `level` shows of a lane, as far as it touches `window`.
  absl::StatusOr<std::vector<LaneSlice>> View(int lane, Interval window, int level);

  // These three take an id below size().
  absl::StatusOr<LaneSlice> SliceAt(int64_t id);
  absl::StatusOr<SliceFacts> FactsAt(int64_t id);
  int LaneOf(int64_t id) const;

  absl::StatusOr<std::string_view> Name(int64_t name);
  // The longest of the slices that a search finds under the names that match.
  absl::StatusOr<std::optional<int64_t>> Find(const std::function<bool(std::string_view)>& matches);

 private:
  struct Chunk {
    cached::LaneChunk encoded;
    std::vector<std::vector<int64_t>> columns;  // each is empty until it is asked for
  };
  struct ChunkedTable {
    const cached::LaneIndex::Chunks& (cached::LaneIndex::*chunks)() const;
    uint64_t offset = 0;
    std::map<int64_t, Chunk> read;
  };
  using Lane = cached::LaneIndex::Lane;

  explicit LaneReader(CachedBytes bytes) : bytes_(std::move(bytes)) {}

  absl::StatusOr<std::string> ReadChunk(const cached::LaneIndex::Chunks& chunks, uint64_t offset,
                                        int64_t number);
  // The chunk that holds a row, with the columns from `first` to before `last` decoded.
  absl::StatusOr<const Chunk*> ChunkWith(ChunkedTable& table, int64_t row, int first, int last);
  absl::StatusOr<const cached::NameChunk*> NameChunkAt(int64_t number);
  absl::StatusOr<std::vector<LaneSlice>> ReadRows(ChunkedTable& table, int64_t first, int64_t last);
  // The id of a lane's first slice that begins at `time` or later.
  absl::StatusOr<int64_t> FirstFrom(const Lane& lane, int64_t time);
  // Appends a tile, and returns the next one that may hold anything.
  absl::StatusOr<int64_t> AppendTile(const Lane& lane, int level, int64_t tile,
                                     std::vector<LaneSlice>& shown);

  CachedBytes bytes_;
  cached::LaneIndex index_;
  uint64_t names_offset_ = 0;
  std::map<int64_t, cached::NameChunk> names_;
  ChunkedTable sums_{&cached::LaneIndex::sums};
  ChunkedTable slices_{&cached::LaneIndex::slices};
};

}  // namespace purlin
