#include "analysis/timeline/lane_reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "analysis/timeline/lane_layout.h"
#include "shard/column_chunk.h"

namespace purlin {
namespace {

constexpr auto kChunkRows = static_cast<int64_t>(kRowsPerGroup);

absl::Status MalformedLanes() { return DataLoss("a kept timeline is malformed"); }

uint64_t BytesOfChunks(const cached::LaneIndex::Chunks& chunks) {
  return chunks.ends().empty() ? 0 : *chunks.ends().rbegin();
}

// Its place in the lane's list, if its sums are kept.
std::optional<int> FindTile(const cached::LaneIndex::Lane& lane, int level, int64_t number) {
  const auto key = [&](int i) { return std::pair(-lane.tile_levels(i), lane.tile_numbers(i)); };
  const std::pair wanted(-level, number);
  int first = 0;
  for (int last = lane.tile_levels_size(); first < last;) {
    const int middle = first + (last - first) / 2;
    if (key(middle) < wanted) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  return first < lane.tile_levels_size() && key(first) == wanted ? std::optional(first)
                                                                 : std::nullopt;
}

}  // namespace

absl::StatusOr<LaneReader> LaneReader::Open(CachedBytes bytes) {
  LaneReader reader(std::move(bytes));
  uint64_t length = 0;
  ASSIGN_OR_RETURN(const std::string head, reader.bytes_.Read(0, sizeof(length)));
  std::memcpy(&length, head.data(), sizeof(length));
  ASSIGN_OR_RETURN(const std::string index, reader.bytes_.Read(sizeof(length), length));
  if (!reader.index_.ParseFromString(index)) return MalformedLanes();
  reader.names_offset_ = sizeof(length) + length;
  reader.sums_.offset = reader.names_offset_ + BytesOfChunks(reader.index_.names());
  reader.slices_.offset = reader.sums_.offset + BytesOfChunks(reader.index_.sums());
  return reader;
}

absl::StatusOr<std::string> LaneReader::ReadChunk(const cached::LaneIndex::Chunks& chunks,
                                                  uint64_t offset, int64_t number) {
  if (number < 0 || number >= chunks.ends_size()) return MalformedLanes();
  const auto at = static_cast<int>(number);
  const uint64_t start = at == 0 ? 0 : chunks.ends(at - 1);
  return bytes_.Read(offset + start, chunks.ends(at) - start);
}

absl::StatusOr<const LaneReader::Chunk*> LaneReader::ChunkWith(ChunkedTable& table, int64_t row,
                                                               int first, int last) {
  const cached::LaneIndex::Chunks& chunks = (index_.*table.chunks)();
  if (row < 0 || row >= chunks.rows()) return MalformedLanes();
  const int64_t number = row / kChunkRows;
  Chunk& chunk = table.read[number];
  if (chunk.columns.empty()) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadChunk(chunks, table.offset, number));
    if (!chunk.encoded.ParseFromString(bytes)) return MalformedLanes();
    chunk.columns.resize(chunk.encoded.columns_size());
  }
  if (last > chunk.encoded.columns_size()) return MalformedLanes();
  for (int i = first; i < last; ++i) {
    if (!chunk.columns[i].empty()) continue;
    chunk.columns[i].resize(std::min(kChunkRows, chunks.rows() - number * kChunkRows));
    RETURN_IF_ERROR(DecodeChunk(chunk.encoded.columns(i), chunk.columns[i]));
  }
  return &chunk;
}

absl::StatusOr<std::vector<LaneSlice>> LaneReader::ReadRows(ChunkedTable& table, int64_t first,
                                                            int64_t last) {
  using namespace lanes;  // NOLINT(google-build-using-namespace): the columns
  const bool sums = &table == &sums_;
  std::vector<LaneSlice> slices;
  slices.reserve(last - first);
  const Chunk* chunk = nullptr;
  for (int64_t row = first; row < last; ++row) {
    if (chunk == nullptr || row % kChunkRows == 0) {
      ASSIGN_OR_RETURN(chunk, ChunkWith(table, row, 0, sums ? +kSumColumns : +kSharedColumns));
    }
    const auto at = [&](int column) { return chunk->columns[column][row % kChunkRows]; };
    if (static_cast<uint64_t>(at(kKind)) >= kSliceKinds) return MalformedLanes();
    slices.push_back({.start = at(kStart),
                      .end = at(kStart) + at(kLength),
                      .kind = static_cast<SliceKind>(at(kKind)),
                      .summed = sums && at(kCount) < 0,
                      .count = sums ? std::abs(at(kCount)) : 1,
                      .busy_ns = at(sums ? +kBusy : +kLength),
                      .longest_ns = at(sums ? +kLongest : +kLength),
                      .id = sums ? at(kId) : row,
                      .name = at(kName),
                      .link = at(kLink),
                      .rank = at(kRank)});
  }
  return slices;
}

absl::StatusOr<LaneSlice> LaneReader::SliceAt(int64_t id) {
  ASSIGN_OR_RETURN(const std::vector<LaneSlice> one, ReadRows(slices_, id, id + 1));
  return one[0];
}

absl::StatusOr<SliceFacts> LaneReader::FactsAt(int64_t id) {
  ASSIGN_OR_RETURN(const Chunk* chunk,
                   ChunkWith(slices_, id, lanes::kSharedColumns, lanes::kSliceColumns));
  const auto at = [&](int column) { return chunk->columns[column][id % kChunkRows]; };
  return SliceFacts{at(lanes::kNextLaunched), at(lanes::kLaunched), at(lanes::kDispatch),
                    at(lanes::kBytes),        at(lanes::kKernel),   at(lanes::kOperator),
                    at(lanes::kRange),        at(lanes::kShapes),   at(lanes::kModule),
                    at(lanes::kPython)};
}

int LaneReader::LaneOf(int64_t id) const {
  const auto before = [&](const Lane& lane) { return lane.first() <= id; };
  const auto& all = index_.lanes();
  return static_cast<int>(std::partition_point(all.begin(), all.end(), before) - all.begin()) - 1;
}

absl::StatusOr<int64_t> LaneReader::FirstFrom(const Lane& lane, int64_t time) {
  const int64_t end = lane.first() + lane.count();
  if (time <= 0) return lane.first();
  if (time > lane.end()) return end;
  // The chunks that begin within the lane are in order of time.
  const auto starts = index_.chunk_starts().begin();
  const int64_t chunk = std::lower_bound(starts + lane.first() / kChunkRows + 1,
                                         starts + (end - 1) / kChunkRows + 1, time) -
                        starts - 1;
  const int64_t base = chunk * kChunkRows;
  ASSIGN_OR_RETURN(const Chunk* read, ChunkWith(slices_, base, lanes::kStart, lanes::kStart + 1));
  const auto times = read->columns[lanes::kStart].begin();
  return base + (std::lower_bound(times + std::max<int64_t>(0, lane.first() - base),
                                  times + std::min(kChunkRows, end - base), time) -
                 times);
}

absl::StatusOr<int64_t> LaneReader::AppendTile(const Lane& lane, int level, int64_t tile,
                                               std::vector<LaneSlice>& shown) {
  // Above its top level a lane is one tile still, whose sums only need summing further.
  const int kept_level = std::min(level, lanes::TopLevelOf(lane.end()));
  if (const std::optional<int> kept = FindTile(lane, kept_level, tile)) {
    const int64_t first = lane.tile_firsts(*kept);
    ASSIGN_OR_RETURN(const std::vector<LaneSlice> sums,
                     ReadRows(sums_, first, first + lane.tile_counts(*kept)));
    AppendAtLevel(sums, level, shown);
    return tile + 1;
  }
  const int shift = level + lanes::kTileBits;
  ASSIGN_OR_RETURN(const int64_t first, FirstFrom(lane, tile << shift));
  ASSIGN_OR_RETURN(const int64_t last, FirstFrom(lane, (tile + 1) << shift));
  ASSIGN_OR_RETURN(const std::vector<LaneSlice> slices, ReadRows(slices_, first, last));
  AppendAtLevel(slices, level, shown);
  if (last == lane.first() + lane.count()) return INT64_MAX;
  ASSIGN_OR_RETURN(const LaneSlice next, SliceAt(last));
  return next.start >> shift;
}

absl::StatusOr<std::vector<LaneSlice>> LaneReader::View(int number, Interval window, int level) {
  const Lane& lane = index_.lanes(number);
  std::vector<LaneSlice> shown;
  if (lane.count() == 0 || window.end < 0 || window.start > lane.end()) return shown;
  const int shift = level + lanes::kTileBits;
  // A sum ends within two cells of its start. What reaches further is one long slice.
  int64_t tile = std::max<int64_t>(0, window.start - (int64_t{2} << level)) >> shift;
  ASSIGN_OR_RETURN(const int64_t first, FirstFrom(lane, tile << shift));
  if (first > lane.first()) {
    ASSIGN_OR_RETURN(shown.emplace_back(), SliceAt(first - 1));
  }
  while (tile <= std::min(window.end, lane.end()) >> shift) {
    ASSIGN_OR_RETURN(tile, AppendTile(lane, level, tile, shown));
  }
  std::erase_if(shown, [&](const LaneSlice& slice) {
    return slice.end < window.start || slice.start > window.end;
  });
  return shown;
}

absl::StatusOr<const cached::NameChunk*> LaneReader::NameChunkAt(int64_t number) {
  cached::NameChunk& chunk = names_[number];
  if (!chunk.names().empty()) return &chunk;
  ASSIGN_OR_RETURN(const std::string packed, ReadChunk(index_.names(), names_offset_, number));
  ASSIGN_OR_RETURN(const std::string bytes, Unpack(packed, INT32_MAX));
  if (!chunk.ParseFromString(bytes)) return MalformedLanes();
  return &chunk;
}

absl::StatusOr<std::string_view> LaneReader::Name(int64_t name) {
  if (name < 0 || name >= index_.names().rows()) return MalformedLanes();
  constexpr auto kPerChunk = static_cast<int64_t>(lanes::kNamesPerChunk);
  ASSIGN_OR_RETURN(const cached::NameChunk* chunk, NameChunkAt(name / kPerChunk));
  return chunk->names(static_cast<int>(name % kPerChunk));
}

absl::StatusOr<std::optional<int64_t>> LaneReader::Find(
    const std::function<bool(std::string_view)>& matches) {
  std::optional<int64_t> found;
  int64_t longest_ns = -1;
  for (int number = 0; number < index_.names().ends_size(); ++number) {
    ASSIGN_OR_RETURN(const cached::NameChunk* chunk, NameChunkAt(number));
    for (int i = 0; i < chunk->names_size(); ++i) {
      if (chunk->longest_ns(i) <= longest_ns || !matches(chunk->names(i))) continue;
      found = chunk->longest(i);
      longest_ns = chunk->longest_ns(i);
    }
  }
  return found;
}

}  // namespace purlin
