#include "shard/shard_writer.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/utf8.h"
#include "shard/raw_bytes.h"
#include "shard/shard_footer.h"
#include "shard/skip_kinds.h"

namespace purlin {

void EncodedGroup::AddColumns(const EncodedGroup& more) {
  bytes_ += more.bytes_;
  sizes_.insert(sizes_.end(), more.sizes_.begin(), more.sizes_.end());
  rows_ = more.rows_;
}

TableWriter::TableWriter(ShardWriter& shard, std::string_view name,
                         std::span<const ColumnSpec> columns)
    : shard_(shard), columns_(columns.size()) {
  index_.set_name(std::string(name));
  for (const ColumnSpec& column : columns) {
    index_.add_column_names(std::string(column.name));
    index_.add_column_types(static_cast<pb::ShardTableIndex::ColumnType>(column.type));
  }
}

int64_t TableWriter::NumberBits(double value) { return std::bit_cast<int64_t>(value); }

void TableWriter::AddRow(std::span<const int64_t> values) {
  if (values.size() != columns_ || values.empty()) {
    shard_.status_.Update(absl::InternalError("a row does not fit table " + index_.name()));
    return;
  }
  if (rows_ == room_) Grow();
  int64_t* cell = &pending_[rows_];
  const size_t room = room_;
  for (size_t i = 0; i < values.size(); ++i) cell[i * room] = values[i];
  if (++rows_ == kRowsPerGroup) Flush();
}

void TableWriter::Grow() {
  // Columns that lie a power of two apart would compete for the same lines of the cache.
  const size_t room = std::min(8 * room_, kRowsPerGroup) + 8;
  std::vector<int64_t> larger(room * columns_);
  for (size_t i = 0; i < columns_; ++i)
    std::copy_n(pending_.data() + i * room_, rows_, &larger[i * room]);
  pending_ = std::move(larger);
  room_ = room;
}

void TableWriter::Flush() {
  if (rows_ == 0) return;
  EncodedGroup group;
  std::vector<double> numbers(rows_);
  for (size_t i = 0; i < columns_; ++i) {
    const std::span<const int64_t> integers(&pending_[i * room_], rows_);
    if (index_.column_types(static_cast<int>(i)) == pb::ShardTableIndex::NUMBER) {
      std::ranges::transform(integers, numbers.begin(), [](int64_t bits) {
        return bits == kNullInt ? kNullDouble : std::bit_cast<double>(bits);
      });
      group.AddColumn<double>(numbers);
    } else {
      group.AddColumn<int64_t>(integers);
    }
  }
  rows_ = 0;
  AddGroup(group);
}

void TableWriter::AddGroup(const EncodedGroup& group) {
  if (group.rows_ == 0) return;
  index_.add_group_rows(group.rows_);
  index_.add_group_offsets(shard_.out_->size());
  index_.mutable_chunk_sizes()->Add(group.sizes_.begin(), group.sizes_.end());
  if (shard_.status_.ok()) shard_.status_ = shard_.out_->Append(group.bytes_);
}

ShardWriter::ShardWriter(std::shared_ptr<ScratchSpace> scratch)
    : out_(std::make_shared<ScratchBlob>(std::move(scratch))) {
  std::string head(kShardMagic);
  AppendRaw<uint32_t>(kShardVersion, head);
  status_ = out_->Append(head);
}

TableWriter& ShardWriter::AddTable(std::string_view name, const std::vector<ColumnSpec>& columns) {
  return tables_.emplace_back(*this, name, columns);
}

absl::StatusOr<std::shared_ptr<const ByteSource>> ShardWriter::Finish() {
  pb::ShardFooter footer;
  pb::ShardInfo& info = *footer.mutable_info() = info_;
  // Names are checked here, once each, so that readers need not check every byte of a file.
  const auto escape = [&](std::string& text) {
    if (IsValidUtf8(text)) return;
    text = ToValidUtf8(text);
    CountSkip(*info.mutable_skips(), skips::kUndecodableText);
  };
  if (!info.host().empty()) escape(*info.mutable_host());
  for (pb::Gpu& gpu : *info.mutable_gpus()) {
    escape(*gpu.mutable_gfx());
    escape(*gpu.mutable_product());
  }
  for (size_t i = 0; i < strings_.size(); ++i) escape(*footer.add_strings() = strings_[i]);
  for (TableWriter& table : tables_) {
    table.Flush();
    for (std::string& name : *table.index_.mutable_column_names()) escape(name);
    *footer.add_tables() = std::move(table.index_);
  }
  RETURN_IF_ERROR(status_);
  RETURN_IF_ERROR(out_->Append(EncodeShardTail(footer)));
  RETURN_IF_ERROR(out_->Seal());
  return out_;
}

}  // namespace purlin
