#include "ingest/formats/jax/hlo_module.h"

#include <array>

#include "base/numbers.h"

namespace purlin {

HloShape HloShape::Of(const xla::Shape& shape) {
  if (!shape.tuple_members().empty()) return Of(shape.tuple_members(0));
  const auto& order = shape.layout().minor_to_major();
  return {.type = shape.element_type(),
          .dims = {shape.dims().begin(), shape.dims().end()},
          .minor_to_major = {order.begin(), order.end()}};
}

int64_t HloShape::Elements() const {
  int64_t elements = 1;
  for (const int64_t size : dims) {
    if (size < 0 || __builtin_mul_overflow(elements, size, &elements)) return kNullInt;
  }
  return elements;
}

std::string_view HloShape::TypeName() const {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"",           "bool", "int8", "int16", "int32", "int64", "uint8",     "uint16", "uint32",
       "uint64",     "fp16", "fp32", "fp64",  "tuple", "",      "complex64", "bf16",   "token",
       "complex128", "fp8",  "fp8",  "int4",  "uint4", "fp8",   "fp8",       "fp8",    "int2",
       "uint2",      "fp8",  "fp8",  "int1",  "uint1", "fp4",   "fp8"});
  return type >= 0 && type < std::ssize(kNames) ? kNames[type] : "";
}

HloShape HloInstruction::Operand(size_t slot) const {
  const bool known = slot < operand_shapes.size() && operand_shapes[slot] != nullptr;
  return known ? HloShape::Of(*operand_shapes[slot]) : HloShape();
}

int64_t HloInstruction::GroupSize() const {
  if (proto.has_iota_groups()) return proto.iota_groups().group_size();
  const xla::DeviceList& list = proto.device_list();
  const auto& groups = proto.has_device_list() ? list.replica_groups() : proto.replica_groups();
  const int listed = groups.empty() ? 0 : groups.rbegin()->members_size();
  return listed > 0 ? listed : list.iota_groups().group_size();
}

HloModule::HloModule(const std::string& program) {
  xla::Program outer;
  damaged = !outer.ParseFromString(program);
  for (const std::string& bytes : outer.module().computations()) {
    HloComputation& computation = computations.emplace_back();
    if (!computation.proto.ParseFromString(bytes)) {
      computations.pop_back();
      damaged = true;
      continue;
    }
    position_of_id[computation.proto.id()] = computations.size() - 1;
    // The upper half of an id, where there is one, only repeats the computation's.
    absl::flat_hash_map<uint32_t, const xla::Shape*> shapes;
    for (const auto& each : computation.proto.instructions()) shapes[each.id()] = &each.shape();
    for (const auto& each : computation.proto.instructions()) {
      HloInstruction& added = computation.instructions.emplace_back(HloInstruction{.proto = each});
      for (const int64_t id : each.operand_ids()) added.operand_shapes.push_back(shapes[id]);
    }
  }
}

const std::vector<HloInstruction>& HloModule::Body(const HloInstruction& caller) const {
  static const std::vector<HloInstruction> kNone;
  if (caller.proto.called_computation_ids().empty()) return kNone;
  const auto found = position_of_id.find(caller.proto.called_computation_ids(0));
  return found == position_of_id.end() ? kNone : computations[found->second].instructions;
}

}  // namespace purlin
