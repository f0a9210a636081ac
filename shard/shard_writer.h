// Writes a shard: what one input file holds for one rank, as tables of typed columns.
//
//   ShardWriter shard(scratch);
//   shard.info().set_role(pb::ShardInfo::CONTEXT);
//   TableWriter& calls = shard.AddTable("calls", {{"name", ColumnType::kText}, {"start"}});
//   calls.AddRow({shard.Intern("hipMalloc"), 1200});
//   ASSIGN_OR_RETURN(std::shared_ptr<const ByteSource> bytes, shard.Finish());
//
// Memory is one row group a table, and the distinct strings.
#pragma once

#include <cstdint>
#include <deque>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/numbers.h"
#include "base/scratch.h"
#include "base/string_pool.h"
#include "proto/messages.h"
#include "shard/column_chunk.h"

namespace purlin {

// Frozen: the first and last bytes of a shard, and the version that this build writes.
inline constexpr std::string_view kShardMagic = "PRLNSHRD";
inline constexpr uint32_t kShardVersion = 1;

// In the order of pb::ShardTableIndex::ColumnType. Text is an id from ShardWriter::Intern.
enum class ColumnType { kInteger, kNumber, kText };

struct ColumnSpec {
  std::string_view name;
  ColumnType type = ColumnType::kInteger;
};

// A row group that is ready to store. Any thread can make one.
class EncodedGroup {
 public:
  // Call once for each of the table's columns, in order, with at most kRowsPerGroup values.
  template <typename Value>
  void AddColumn(std::span<const Value> values) {
    const size_t before = bytes_.size();
    AppendChunk(values, bytes_);
    sizes_.push_back(bytes_.size() - before);
    rows_ = values.size();
  }
  // Further columns of the same rows.
  void AddColumns(const EncodedGroup& more);

 private:
  friend class TableWriter;
  std::string bytes_;
  std::vector<uint32_t> sizes_;
  size_t rows_ = 0;
};

class ShardWriter;

class TableWriter {
 public:
  TableWriter(ShardWriter& shard, std::string_view name, std::span<const ColumnSpec> columns);

  // One value a column; kNullInt is null. A kNumber column takes NumberBits(value).
  void AddRow(std::span<const int64_t> values);
  void AddRow(std::initializer_list<int64_t> values) { AddRow({values.begin(), values.size()}); }
  static int64_t NumberBits(double value);

  void AddGroup(const EncodedGroup& group);

 private:
  friend class ShardWriter;
  void Grow();
  void Flush();

  ShardWriter& shard_;
  pb::ShardTableIndex index_;
  size_t columns_;
  size_t rows_ = 0;  // that wait
  size_t room_ = 0;
  std::vector<int64_t> pending_;  // column by column, each with room for so many rows
};

// For one thread at a time.
class ShardWriter {
 public:
  explicit ShardWriter(std::shared_ptr<ScratchSpace> scratch = std::make_shared<ScratchSpace>());
  ShardWriter(const ShardWriter&) = delete;

  pb::ShardInfo& info() { return info_; }

  // Text that is not UTF-8 is mended when the shard is finished.
  int64_t Intern(std::string_view text) { return strings_.Intern(text); }

  // The table lives as long as the shard. Tables may be filled in any order.
  TableWriter& AddTable(std::string_view name, const std::vector<ColumnSpec>& columns);

  // Returns the first error of any earlier call.
  absl::StatusOr<std::shared_ptr<const ByteSource>> Finish();

 private:
  friend class TableWriter;

  std::shared_ptr<ScratchBlob> out_;
  absl::Status status_;
  pb::ShardInfo info_;
  StringPool strings_;
  std::deque<TableWriter> tables_;
};

}  // namespace purlin
