// The counter values of some rows of a wide file, row by row.
//
// Moving them to memory and back is much of the cost of such a file. So a cell takes four bytes,
// and names a place in another list for a value that does not fit.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace purlin {

class CounterCells {
 public:
  // As in AppendChunk. Other cells below 0 are for Value to look up.
  static constexpr int32_t kNull = INT32_MIN;
  static constexpr size_t kSpareCells = 3;

  explicit CounterCells(size_t counters) : counters_(counters) {}

  void Reserve(size_t rows);
  // The cells of a row are set from left to right, perhaps more than once, before it is kept.
  void StartRow() { Reserve(rows_ + 1); }
  void KeepRow() { ++rows_; }
  void Set(size_t counter, double value);
  // Sets the cells from `counter` on from the fields of `line` from `field` on, which `ends`
  // (base/field_ends.h) bound, where they are such as "123" and "123.0". Lists the others, as
  // counted from the first, in `left`.
  void SetWholeNumbers(size_t counter, std::string_view line, std::span<const uint32_t> ends,
                       size_t field, size_t count, std::vector<uint32_t>& left);

  size_t rows() const { return rows_; }
  const int32_t* Row(size_t row) const { return &cells_[row * counters_]; }
  double Value(int32_t cell) const;

 private:
  size_t counters_;
  size_t rows_ = 0;
  size_t room_ = 0;
  std::unique_ptr<int32_t[]> cells_;  // not a vector, which would first fill it with zeros
  std::vector<double> others_;
};

}  // namespace purlin
