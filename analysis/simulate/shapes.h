// The operations that the simulator can time, and the work that each implies.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "base/status.h"
#include "gpu/device.h"

namespace purlin {

// Row-major C[m,n] = A[m,k] B[k,n], `batch` times.
struct GemmShape {
  Precision type = kBf16;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batch = 1;
  bool trans_a = false;  // A is stored k,m
  bool trans_b = false;  // B is stored n,k, as in a linear layer
  bool bias = false;

  auto operator<=>(const GemmShape&) const = default;
};

enum class AttentionLibrary { kOther, kAten, kAiter };
inline constexpr std::array<std::string_view, 3> kAttentionLibraryNames = {"other", "aten",
                                                                           "aiter"};
// From a library's name, or an operator's such as "aiter::mha_fwd".
AttentionLibrary AttentionLibraryOf(std::string_view name);

struct AttentionShape {
  Precision type = kBf16;
  bool backward = false;
  int64_t batch = 1;
  int64_t heads_q = 0;
  int64_t heads_kv = 0;
  int64_t seq_q = 0;
  int64_t seq_kv = 0;
  int64_t head_dim_qk = 0;
  int64_t head_dim_v = 0;
  bool causal = false;
  AttentionLibrary library = AttentionLibrary::kOther;

  auto operator<=>(const AttentionShape&) const = default;
};

using SimulatedShape = std::variant<GemmShape, AttentionShape>;
inline constexpr std::array<std::string_view, std::variant_size_v<SimulatedShape>> kOperationNames =
    {"gemm", "attention"};

// Refuses sizes that are zero, negative, or so large that the work overflows 64 bits.
absl::Status ValidateShape(const SimulatedShape& shape);

Precision TypeOf(const SimulatedShape& shape);
SimulatedShape WithType(SimulatedShape shape, Precision type);
std::string DescribeShape(const SimulatedShape& shape);

// The bytes of one element of a GEMM's result: narrow inputs give wider outputs.
double OutputBytes(Precision type);
// The scores of one head that a causal mask keeps.
double UnmaskedScores(double seq_q, double seq_kv);
double FlopsPerScore(const AttentionShape& shape);

double FlopsOf(const SimulatedShape& shape);
// With every operand read once.
double BytesOf(const SimulatedShape& shape);
// The same, from the bytes of an element of each matrix.
double GemmBytes(const GemmShape& gemm, double left, double right, double result);

}  // namespace purlin
