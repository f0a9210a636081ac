// Reads a shard, a column or a row group at a time. Damaged bytes give DataLoss, never a crash.
//
//   ASSIGN_OR_RETURN(const auto shard, Shard::Open(bytes));
//   if (const ShardTable* launches = shard->FindTable(schema::kLaunches)) {
//     ASSIGN_OR_RETURN(std::vector<int64_t> kernels, launches->ReadIntegers(schema::kKernel));
//     shard->Text(kernels[0]);
//   }
//
// Everything is const and safe to use from many threads. Tables live as long as their shard.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_source.h"
#include "base/numbers.h"
#include "proto/messages.h"
#include "shard/column_chunk.h"

namespace purlin {

class ShardTable {
 public:
  const std::string& name() const { return index_->name(); }
  size_t rows() const { return group_starts_.back(); }
  size_t columns() const { return index_->column_names_size(); }
  const std::string& column_name(size_t column) const {
    return index_->column_names(static_cast<int>(column));
  }
  std::optional<size_t> FindColumn(std::string_view name) const;

  // A whole column; all null if the table lacks it.
  absl::StatusOr<std::vector<int64_t>> ReadIntegers(std::string_view name) const;
  absl::StatusOr<std::vector<double>> ReadNumbers(std::string_view name) const;

  // Group g holds rows group_start(g) to group_start(g + 1), at most kRowsPerGroup of them.
  size_t groups() const { return group_starts_.size() - 1; }
  size_t group_start(size_t group) const { return group_starts_[group]; }
  size_t group_rows(size_t group) const { return group_starts_[group + 1] - group_starts_[group]; }
  size_t GroupOf(size_t row) const;

  // Fill the first group_rows(group) values of `out`.
  absl::Status ReadGroup(size_t group, size_t column, std::span<int64_t> out) const;
  absl::Status ReadGroup(size_t group, size_t column, std::span<double> out) const;

 private:
  friend class Shard;
  absl::Status Index(const ByteSource& bytes, const pb::ShardTableIndex& index);
  absl::Status ReadChunk(size_t group, size_t column, std::string& chunk) const;
  template <typename Value>
  absl::StatusOr<std::vector<Value>> ReadColumn(std::string_view name, Value null) const;

  const ByteSource* bytes_ = nullptr;
  const pb::ShardTableIndex* index_ = nullptr;
  std::vector<size_t> group_starts_;
  std::vector<uint32_t> chunk_offsets_;  // within the chunk's group
};

class Shard {
 public:
  static absl::StatusOr<std::shared_ptr<const Shard>> Open(std::shared_ptr<const ByteSource> bytes);

  const pb::ShardInfo& info() const { return footer_.info(); }
  std::span<const ShardTable> tables() const { return tables_; }
  const ShardTable* FindTable(std::string_view name) const;

  // The text with this id, which lives as long as the shard; empty for null or an unknown id.
  const std::string& Text(int64_t id) const;
  size_t texts() const { return footer_.strings_size(); }

  // Decodes every chunk, to check bytes that have come from elsewhere.
  absl::Status Verify() const;

 private:
  std::shared_ptr<const ByteSource> bytes_;
  pb::ShardFooter footer_;
  std::vector<ShardTable> tables_;
};

}  // namespace purlin
