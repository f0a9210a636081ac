// Writes the launches table of a shard (shard/shard_schema.h), for readers of any format.
//
//   LaunchWriter launches(shard);
//   launches.Add({.kernel = launches.InternKernel(name), .start = 10, .end = 25});
#pragma once

#include <cstdint>
#include <string_view>

#include "shard/shard_writer.h"

namespace purlin {

// What is not known stays null. `grid` and `workgroup` default to the products of their factors.
struct LaunchRecord {
  int64_t kernel = kNullInt;
  int64_t dispatch = kNullInt;
  int64_t start = kNullInt;
  int64_t end = kNullInt;
  int64_t gpu = kNullInt;
  int64_t queue = kNullInt;
  int64_t stream = kNullInt;
  int64_t thread = kNullInt;
  int64_t correlation = kNullInt;
  int64_t kernel_id = kNullInt;
  int64_t grid = kNullInt;
  int64_t grid_x = kNullInt;
  int64_t grid_y = kNullInt;
  int64_t grid_z = kNullInt;
  int64_t workgroup = kNullInt;
  int64_t workgroup_x = kNullInt;
  int64_t workgroup_y = kNullInt;
  int64_t workgroup_z = kNullInt;
  int64_t lds = kNullInt;
  int64_t scratch = kNullInt;
  int64_t vgprs = kNullInt;
  int64_t accum_vgprs = kNullInt;
  int64_t sgprs = kNullInt;
};

// Null if either is null or negative, or if the product overflows.
inline int64_t MultiplySizes(int64_t a, int64_t b) {
  int64_t product = 0;
  return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &product) ? kNullInt : product;
}

class LaunchWriter {
 public:
  explicit LaunchWriter(ShardWriter& shard);

  int64_t InternKernel(std::string_view name);
  void Add(LaunchRecord launch);

 private:
  ShardWriter& shard_;
  TableWriter& table_;
};

}  // namespace purlin
