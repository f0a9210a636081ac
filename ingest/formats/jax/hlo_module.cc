#include "ingest/formats/jax/hlo_module.h"

#include <array>

#include "base/numbers.h"
#include "base/wire.h"

namespace purlin {
namespace {

// Field numbers of hlo.proto and xla_data.proto.
enum { kProtoModule = 1, kModuleComputation = 3, kComputationInstruction = 2, kComputationId = 5 };
enum { kShapeType = 2, kShapeDims = 3, kShapeMember = 4, kShapeLayout = 5, kLayoutOrder = 1 };
enum { kListGroup = 1, kListIota = 2, kIotaGroupSize = 2, kGroupMembers = 1 };
enum {
  kName = 1,
  kOpcode = 2,
  kShape = 3,
  kConvolutionAxes = 16,
  kTarget = 28,
  kDotAxes = 30,
  kId = 35,
  kOperands = 36,
  kCalledComputations = 38,
  kConfig = 43,
  kReplicaGroup = 49,
  kDeviceList = 87,
  kIotaDeviceList = 92,
};

std::vector<int64_t> IntegersOf(std::string_view message, uint32_t number) {
  std::vector<int64_t> values;
  for (const WireField& field : WireFields(message)) {
    if (field.number == number) field.AppendIntegers(values);
  }
  return values;
}

int64_t GroupSize(const WireField& field) {
  if (field.number == kReplicaGroup) return std::ssize(IntegersOf(field.bytes, kGroupMembers));
  if (field.number == kIotaDeviceList) return FindWireField(field.bytes, kIotaGroupSize).integer();
  const int64_t listed =
      std::ssize(IntegersOf(FindWireField(field.bytes, kListGroup).bytes, kGroupMembers));
  if (listed > 0) return listed;
  return FindWireField(FindWireField(field.bytes, kListIota).bytes, kIotaGroupSize).integer();
}

struct Links {
  int64_t id = 0;
  std::vector<int64_t> operands;
};

HloInstruction DecodeInstruction(std::string_view bytes, Links& links, bool* damaged) {
  HloInstruction instruction;
  for (const WireField& field : WireFields(bytes, damaged)) {
    // clang-format off
    switch (field.number) {
      case kName: instruction.name = field.bytes; break;
      case kOpcode: instruction.opcode = field.bytes; break;
      case kShape: instruction.shape = field.bytes; break;
      case kConvolutionAxes: instruction.convolution_axes = field.bytes; break;
      case kTarget: instruction.target = field.bytes; break;
      case kDotAxes: instruction.dot_axes = field.bytes; break;
      case kConfig: instruction.config = field.bytes; break;
      case kId: links.id = field.integer(); break;
      case kOperands: field.AppendIntegers(links.operands); break;
      case kCalledComputations: field.AppendIntegers(instruction.called_computations); break;
      case kReplicaGroup:
      case kDeviceList:
      case kIotaDeviceList: instruction.group_size = GroupSize(field); break;
      default: break;
    }
    // clang-format on
  }
  return instruction;
}

HloComputation DecodeComputation(std::string_view bytes, bool* damaged) {
  HloComputation computation;
  std::vector<Links> links;
  // The upper half of an id, where there is one, only repeats the computation's.
  absl::flat_hash_map<uint32_t, std::string_view> shapes;
  for (const WireField& field : WireFields(bytes, damaged)) {
    if (field.number == kComputationId) computation.id = field.integer();
    if (field.number != kComputationInstruction) continue;
    computation.instructions.push_back(
        DecodeInstruction(field.bytes, links.emplace_back(), damaged));
    shapes[links.back().id] = computation.instructions.back().shape;
  }
  for (size_t i = 0; i < links.size(); ++i) {
    for (const int64_t operand : links[i].operands) {
      computation.instructions[i].operand_shapes.push_back(shapes[operand]);
    }
  }
  return computation;
}

std::string_view FirstMember(std::string_view shape) {
  for (const WireField& field : WireFields(shape)) {
    if (field.number == kShapeMember) return field.bytes;
  }
  return {};
}

}  // namespace

HloShape HloShape::Decode(std::string_view bytes) {
  while (!FirstMember(bytes).empty()) bytes = FirstMember(bytes);
  return {.type = FindWireField(bytes, kShapeType).integer(),
          .dims = IntegersOf(bytes, kShapeDims),
          .minor_to_major = IntegersOf(FindWireField(bytes, kShapeLayout).bytes, kLayoutOrder)};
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

HloModule HloModule::Decode(std::string_view hlo_proto) {
  HloModule module;
  for (const WireField& outer : WireFields(hlo_proto, &module.damaged)) {
    if (outer.number != kProtoModule) continue;
    for (const WireField& field : WireFields(outer.bytes, &module.damaged)) {
      if (field.number != kModuleComputation) continue;
      module.computations.push_back(DecodeComputation(field.bytes, &module.damaged));
      module.position_of_id[module.computations.back().id] = module.computations.size() - 1;
    }
  }
  return module;
}

const std::vector<HloInstruction>& HloModule::Body(const HloInstruction& caller) const {
  static const std::vector<HloInstruction> kNone;
  if (caller.called_computations.empty()) return kNone;
  const auto found = position_of_id.find(caller.called_computations.front());
  return found == position_of_id.end() ? kNone : computations[found->second].instructions;
}

}  // namespace purlin
