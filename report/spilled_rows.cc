#include "report/spilled_rows.h"

#include <algorithm>
#include <set>
#include <span>
#include <string>

#include "base/codec.h"
#include "report/variant_cell.h"

namespace purlin {
namespace {

// A batch is stored in pieces of this many rows, each after its length. A thousand batches then
// take about 20 MB to merge.
constexpr size_t kRowsInPiece = 32;

using RowKey = std::pair<int, double>;
using StoredPiece = std::vector<std::pair<RowKey, std::vector<Cell::Value>>>;

// The part of a batch that has not been merged yet.
struct BatchCursor {
  // False at the batch's end.
  absl::StatusOr<bool> Advance(const ByteSource& bytes) {
    if (++row < piece.size()) return true;
    if (offset == end) return false;
    uint64_t size = 0;
    RETURN_IF_ERROR(bytes.Read(offset, {reinterpret_cast<char*>(&size), sizeof(size)}));
    std::string encoded(size, '\0');
    RETURN_IF_ERROR(bytes.Read(offset + sizeof(size), encoded));
    offset += sizeof(size) + size;
    ASSIGN_OR_RETURN(piece, DecodeValue<StoredPiece>(encoded));
    row = 0;
    return true;
  }

  uint64_t offset = 0;
  uint64_t end = 0;
  StoredPiece piece;
  size_t row = 0;
};

absl::Status MergeBatches(const std::shared_ptr<const ByteSource>& bytes,
                          const std::vector<uint64_t>& ends, const RowSink& sink) {
  std::vector<BatchCursor> batches(ends.size());
  std::set<std::pair<RowKey, size_t>> heads;
  const auto advance = [&](size_t i) -> absl::Status {
    ASSIGN_OR_RETURN(const bool has_row, batches[i].Advance(*bytes));
    if (has_row) heads.emplace(batches[i].piece[batches[i].row].first, i);
    return absl::OkStatus();
  };
  for (size_t i = 0; i < ends.size(); ++i) {
    batches[i] = {i == 0 ? 0 : ends[i - 1], ends[i]};
    RETURN_IF_ERROR(advance(i));
  }
  for (Row row; !heads.empty(); row.clear()) {
    const size_t i = heads.extract(heads.begin()).value().second;
    for (Cell::Value& value : batches[i].piece[batches[i].row].second) {
      row.push_back(CellOfVariant(std::move(value)));
    }
    if (!sink(row)) break;
    RETURN_IF_ERROR(advance(i));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SpilledRows::AddBatch(std::vector<KeyedRow> rows) {
  std::ranges::stable_sort(rows, {}, &KeyedRow::key);
  for (size_t first = 0; first < rows.size(); first += kRowsInPiece) {
    StoredPiece piece(std::min(kRowsInPiece, rows.size() - first));
    for (size_t i = 0; i < piece.size(); ++i) {
      piece[i].first = rows[first + i].key;
      std::ranges::transform(rows[first + i].row, std::back_inserter(piece[i].second),
                             &Cell::value);
    }
    const std::string encoded = EncodeValue(piece);
    const uint64_t size = encoded.size();
    RETURN_IF_ERROR(blob_->Append({reinterpret_cast<const char*>(&size), sizeof(size)}));
    RETURN_IF_ERROR(blob_->Append(encoded));
  }
  rows_ += std::ssize(rows);
  batch_ends_.push_back(blob_->size());
  return absl::OkStatus();
}

absl::Status SpilledRows::MoveInto(Table& table, bool streamed) && {
  RETURN_IF_ERROR(blob_->Seal());
  if (streamed) {
    table.total_rows = rows_;
    table.stream = std::bind_front(MergeBatches, std::move(blob_), std::move(batch_ends_));
    return absl::OkStatus();
  }
  table.rows.reserve(rows_);
  return MergeBatches(blob_, batch_ends_, [&](const Row& row) {
    table.rows.push_back(row);
    return true;
  });
}

}  // namespace purlin
