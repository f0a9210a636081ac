#include "shard/shard.h"

#include <algorithm>
#include <array>
#include <utility>

#include "shard/shard_footer.h"
#include "shard/shard_schema.h"

namespace purlin {
namespace {

constexpr size_t kMaxChunkBytes = 2 * kRowsPerGroup * sizeof(int64_t);
constexpr size_t kMaxRows = INT32_MAX;
// A small counter pass has thousands of columns of a few bytes each. One read of this much takes as
// long as some dozens of small ones, and a rank of a dozen passes still holds little memory.
constexpr size_t kMaxBytesReadWhole = 256 << 10;

}  // namespace

absl::Status ShardTable::Index(const ByteSource& bytes, const pb::ShardTableIndex& index) {
  bytes_ = &bytes;
  index_ = &index;
  const size_t groups = index.group_rows_size();
  const absl::Status malformed = DataLoss("the index of table %s is malformed", index.name());
  if (index.group_offsets_size() != index.group_rows_size() ||
      index.column_types_size() != index.column_names_size() || (groups > 0 && columns() == 0) ||
      static_cast<size_t>(index.chunk_sizes_size()) != groups * columns()) {
    return malformed;
  }
  group_starts_ = {0};
  chunk_offsets_.reserve(index.chunk_sizes_size());
  uint64_t previous_end = kShardFrameBytes;
  for (int group = 0; group < index.group_rows_size(); ++group) {
    const uint32_t rows = index.group_rows(group);
    group_starts_.push_back(group_starts_.back() + rows);
    if (rows == 0 || rows > kRowsPerGroup || group_starts_.back() > kMaxRows) return malformed;
    uint64_t size = 0;
    for (size_t column = 0; column < columns(); ++column) {
      const uint32_t chunk_size = index.chunk_sizes(static_cast<int>(chunk_offsets_.size()));
      if (chunk_size == 0 || chunk_size > kMaxChunkBytes || size > UINT32_MAX) return malformed;
      chunk_offsets_.push_back(size);
      size += chunk_size;
    }
    const uint64_t offset = index.group_offsets(group);
    if (offset < previous_end || offset > bytes.size() || size > bytes.size() - offset) {
      return malformed;
    }
    previous_end = offset + size;
  }
  return absl::OkStatus();
}

std::optional<size_t> ShardTable::FindColumn(std::string_view name) const {
  for (size_t column = 0; column < columns(); ++column) {
    if (column_name(column) == name) return column;
  }
  return std::nullopt;
}

size_t ShardTable::GroupOf(size_t row) const {
  return std::ranges::upper_bound(group_starts_, row) - group_starts_.begin() - 1;
}

absl::Status ShardTable::ReadChunk(size_t group, size_t column, std::string& chunk) const {
  const size_t position = group * columns() + column;
  chunk.resize(index_->chunk_sizes(static_cast<int>(position)));
  return bytes_->Read(index_->group_offsets(static_cast<int>(group)) + chunk_offsets_[position],
                      chunk);
}

absl::Status ShardTable::ReadGroup(size_t group, size_t column, std::span<int64_t> out) const {
  std::string chunk;
  RETURN_IF_ERROR(ReadChunk(group, column, chunk));
  return DecodeChunk(chunk, out.first(group_rows(group)));
}

absl::Status ShardTable::ReadGroup(size_t group, size_t column, std::span<double> out) const {
  std::string chunk;
  RETURN_IF_ERROR(ReadChunk(group, column, chunk));
  return DecodeChunk(chunk, out.first(group_rows(group)));
}

template <typename Value>
absl::StatusOr<std::vector<Value>> ShardTable::ReadColumn(std::string_view name, Value null) const {
  std::vector<Value> values(rows(), null);
  if (const std::optional<size_t> column = FindColumn(name)) {
    for (size_t group = 0; group < groups(); ++group) {
      RETURN_IF_ERROR(ReadGroup(group, *column, std::span(values).subspan(group_start(group))));
    }
  }
  return values;
}

absl::StatusOr<std::vector<int64_t>> ShardTable::ReadIntegers(std::string_view name) const {
  return ReadColumn(name, kNullInt);
}

absl::StatusOr<std::vector<double>> ShardTable::ReadNumbers(std::string_view name) const {
  return ReadColumn(name, kNullDouble);
}

absl::StatusOr<std::shared_ptr<const Shard>> Shard::Open(std::shared_ptr<const ByteSource> bytes) {
  if (bytes->size() <= kMaxBytesReadWhole) {
    std::string whole(bytes->size(), '\0');
    RETURN_IF_ERROR(bytes->Read(0, whole));
    bytes = BytesInMemory(std::move(whole));
  }
  auto shard = std::make_shared<Shard>();
  RETURN_IF_ERROR(ReadShardFooter(*bytes, shard->footer_).status());
  shard->bytes_ = std::move(bytes);
  for (const pb::ShardTableIndex& index : shard->footer_.tables()) {
    RETURN_IF_ERROR(shard->tables_.emplace_back().Index(*shard->bytes_, index));
  }
  const ShardTable* launches = shard->FindTable(schema::kLaunches);
  const ShardTable* counters = shard->FindTable(schema::kCounters);
  if (counters != nullptr && counters->columns() > 0 &&
      (launches == nullptr || launches->rows() != counters->rows())) {
    return DataLoss("the shard's counters do not match its launches");
  }
  return shard;
}

const ShardTable* Shard::FindTable(std::string_view name) const {
  const auto found = std::ranges::find(tables_, name, &ShardTable::name);
  return found == tables_.end() ? nullptr : &*found;
}

const std::string& Shard::Text(int64_t id) const {
  static const std::string none;
  return id >= 0 && id < footer_.strings_size() ? footer_.strings(static_cast<int>(id)) : none;
}

absl::Status Shard::Verify() const {
  std::array<double, kRowsPerGroup> values;
  for (const ShardTable& table : tables_) {
    for (size_t group = 0; group < table.groups(); ++group) {
      for (size_t column = 0; column < table.columns(); ++column) {
        RETURN_IF_ERROR(table.ReadGroup(group, column, values));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace purlin
