// The parts of XLA's HloProto that say what an instruction computes.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "proto/xla.pb.h"

namespace purlin {

struct HloShape {
  int64_t type = 0;  // XLA's PrimitiveType
  std::vector<int64_t> dims;
  std::vector<int64_t> minor_to_major;

  // Of a tuple, the first member: a library call's result, before its workspace.
  static HloShape Of(const xla::Shape& shape);

  int64_t Elements() const;           // kNullInt if the count is impossible
  std::string_view TypeName() const;  // as in shard/trace_schema.h where it has one
};

// Points into the module that it belongs to.
struct HloInstruction {
  const xla::Instruction& proto;
  std::string_view opcode = proto.opcode();
  std::string_view target = proto.custom_call_target();
  std::vector<const xla::Shape*> operand_shapes;

  HloShape Result() const { return HloShape::Of(proto.shape()); }
  HloShape Operand(size_t slot) const;  // an empty shape if there is no such operand
  int64_t GroupSize() const;            // of a collective; 0 if not stated
};

struct HloComputation {
  xla::Computation proto;
  std::vector<HloInstruction> instructions;
};

struct HloModule {
  std::deque<HloComputation> computations;
  absl::flat_hash_map<int64_t, size_t> position_of_id;
  bool damaged = false;  // some computations could not be read, and are missing

  explicit HloModule(const std::string& program);
  HloModule(const HloModule&) = delete;
  HloModule& operator=(const HloModule&) = delete;

  // Those of the first computation that `caller` calls, such as a fusion's body.
  const std::vector<HloInstruction>& Body(const HloInstruction& caller) const;
};

}  // namespace purlin
