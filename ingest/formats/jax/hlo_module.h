// The parts of XLA's HloProto that say what an instruction computes.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace purlin {

struct HloShape {
  int64_t type = 0;  // XLA's PrimitiveType
  std::vector<int64_t> dims;
  std::vector<int64_t> minor_to_major;

  // Of a tuple, the first member: a library call's result, before its workspace.
  static HloShape Decode(std::string_view bytes);

  int64_t Elements() const;           // kNullInt if the count is impossible
  std::string_view TypeName() const;  // as in shard/trace_schema.h where it has one
};

// All texts point into the bytes that the module was decoded from.
struct HloInstruction {
  std::string_view name;
  std::string_view opcode;
  std::string_view target;  // of a custom call
  std::string_view shape;
  std::string_view config;
  std::string_view dot_axes;
  std::string_view convolution_axes;
  int64_t group_size = 0;  // of a collective; 0 if not stated
  std::vector<std::string_view> operand_shapes;
  std::vector<int64_t> called_computations;
};

struct HloComputation {
  int64_t id = 0;
  std::vector<HloInstruction> instructions;
};

struct HloModule {
  std::vector<HloComputation> computations;
  absl::flat_hash_map<int64_t, size_t> position_of_id;
  bool damaged = false;

  static HloModule Decode(std::string_view hlo_proto);

  // Those of the first computation that `caller` calls, such as a fusion's body.
  const std::vector<HloInstruction>& Body(const HloInstruction& caller) const;
};

}  // namespace purlin
