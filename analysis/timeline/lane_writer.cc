#include "analysis/timeline/lane_writer.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "analysis/timeline/lane_layout.h"
#include "shard/column_chunk.h"

namespace purlin {

void LaneWriter::ChunkedTable::Add(std::span<const int64_t> row) {
  columns.resize(row.size());
  for (size_t i = 0; i < row.size(); ++i) columns[i].push_back(row[i]);
  if (++rows % kRowsPerGroup == 0) EndChunk();
}

void LaneWriter::ChunkedTable::EndChunk() {
  if (columns.empty() || columns[0].empty()) return;
  cached::LaneChunk chunk;
  for (std::vector<int64_t>& column : columns) {
    AppendChunk(column, *chunk.add_columns());
    column.clear();
  }
  chunk.AppendToString(&bytes);
  chunks.add_ends(bytes.size());
  chunks.set_rows(rows);
}

int LaneWriter::StartLane(LaneRole role, std::string name, int depth) {
  EndLane();
  cached::LaneIndex::Lane& lane = *index_.add_lanes();
  lane.set_role(static_cast<uint32_t>(role));
  lane.set_name(std::move(name));
  lane.set_depth(depth);
  lane.set_first(size());
  return index_.lanes_size() - 1;
}

void LaneWriter::Add(const LaneSlice& slice, const SliceFacts& facts) {
  const int64_t id = size();
  const int64_t length_ns = slice.end - slice.start;
  if (id % kRowsPerGroup == 0) index_.add_chunk_starts(slice.start);
  slices_.Add(std::array<int64_t, lanes::kSliceColumns>{
      slice.start, length_ns, static_cast<int64_t>(slice.kind), slice.name, slice.link, slice.rank,
      facts.next_launched, facts.launched, facts.dispatch, facts.bytes, facts.kernel,
      facts.operator_name, facts.range, facts.shapes, facts.module, facts.python});
  const auto narrow = [](int64_t value) {
    return static_cast<int32_t>(value == kNullInt ? -1 : value);
  };
  lane_.push_back({slice.start, slice.end, narrow(slice.link), narrow(slice.rank),
                   static_cast<uint32_t>(slice.name), slice.kind});

  // A search should find a slice in its own lane, and not its piece in the summary.
  if (index_.lanes().rbegin()->role() == static_cast<uint32_t>(LaneRole::kSummary)) return;
  longest_.resize(names_.size(), {false, -1, -1});
  const std::tuple found(slice.start >= steady_from_, length_ns, id);
  for (const int64_t name : {slice.name, facts.kernel})
    longest_[name] = std::max(longest_[name], found);
}

std::vector<LaneSlice> LaneWriter::Widen(std::span<const HeldSlice> slices) const {
  std::vector<LaneSlice> wide;
  wide.reserve(slices.size());
  for (const HeldSlice& slice : slices) {
    wide.push_back({.start = slice.start,
                    .end = slice.end,
                    .kind = slice.kind,
                    .busy_ns = slice.end - slice.start,
                    .longest_ns = slice.end - slice.start,
                    .id = index_.lanes().rbegin()->first() + (&slice - lane_.data()),
                    .name = slice.name,
                    .link = slice.link < 0 ? kNullInt : slice.link,
                    .rank = slice.rank < 0 ? kNullInt : slice.rank});
  }
  return wide;
}

// A tile's sums are made from those of its two halves, so all levels together cost one pass.
std::vector<LaneSlice> LaneWriter::SumTile(std::span<const HeldSlice> slices, int level,
                                           int64_t number, int whole_levels,
                                           std::vector<Tile>& kept) const {
  const bool keeps = std::ssize(slices) > lanes::kMaxSlicesToSum || whole_levels >= 0;
  std::vector<LaneSlice> shown;
  if (keeps && level > 0) {
    const int64_t middle = (2 * number + 1) << (level - 1 + lanes::kTileBits);
    const size_t half =
        std::ranges::lower_bound(slices, middle, {}, &HeldSlice::start) - slices.begin();
    AppendAtLevel(SumTile(slices.first(half), level - 1, 2 * number, whole_levels - 1, kept), level,
                  shown);
    AppendAtLevel(SumTile(slices.subspan(half), level - 1, 2 * number + 1, whole_levels - 1, kept),
                  level, shown);
  } else {
    AppendAtLevel(Widen(slices), level, shown);
  }
  if (keeps) kept.push_back({level, number, shown});
  return shown;
}

void LaneWriter::EndLane() {
  if (lane_.empty()) return;
  cached::LaneIndex::Lane& lane = *index_.mutable_lanes()->rbegin();
  lane.set_count(std::ssize(lane_));
  lane.set_end(lane_.back().end);
  std::vector<Tile> tiles;
  if (lane.count() > lanes::kMaxSlicesToSum)
    SumTile(lane_, lanes::TopLevelOf(lane.end()), 0, lanes::kWholeLevels, tiles);
  std::ranges::stable_sort(tiles, std::greater(), &Tile::level);
  for (const Tile& tile : tiles) {
    lane.add_tile_levels(tile.level);
    lane.add_tile_numbers(tile.number);
    lane.add_tile_firsts(sums_.rows);
    lane.add_tile_counts(std::ssize(tile.shown));
    for (const LaneSlice& sum : tile.shown) {
      sums_.Add(std::array<int64_t, lanes::kSumColumns>{
          sum.start, sum.end - sum.start, static_cast<int64_t>(sum.kind), sum.name, sum.link,
          sum.rank, sum.summed ? -sum.count : sum.count, sum.busy_ns, sum.longest_ns, sum.id});
    }
  }
  lane_.clear();
}

std::string LaneWriter::NameChunks() {
  std::string bytes;
  longest_.resize(names_.size(), {false, -1, -1});
  for (size_t first = 0; first < names_.size(); first += lanes::kNamesPerChunk) {
    cached::NameChunk chunk;
    for (size_t i = first; i < std::min(names_.size(), first + lanes::kNamesPerChunk); ++i) {
      chunk.add_names(names_[i]);
      chunk.add_longest_ns(std::get<1>(longest_[i]));
      chunk.add_longest(std::get<2>(longest_[i]));
    }
    AppendPacked(chunk.SerializeAsString(), bytes);
    index_.mutable_names()->add_ends(bytes.size());
  }
  index_.mutable_names()->set_rows(std::ssize(names_));
  return bytes;
}

std::string LaneWriter::Finish(cached::JobTimeline job) && {
  EndLane();
  slices_.EndChunk();
  sums_.EndChunk();
  const std::string names = NameChunks();
  *index_.mutable_sums() = std::move(sums_.chunks);
  *index_.mutable_slices() = std::move(slices_.chunks);
  *index_.mutable_job() = std::move(job);
  const std::string index = index_.SerializeAsString();
  const uint64_t length = index.size();
  return StrCat(std::string_view(reinterpret_cast<const char*>(&length), sizeof(length)), index,
                names, sums_.bytes, slices_.bytes);
}

}  // namespace purlin
