#include "analysis/simulate/shapes.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "base/strings.h"

namespace purlin {
namespace {

// Operations or bytes beyond this would overflow a signed 64-bit count.
constexpr double kMaxWork = 0x1p63;

absl::Status CheckPositive(std::initializer_list<std::pair<std::string_view, int64_t>> sizes) {
  for (const auto& [name, size] : sizes) {
    if (size <= 0) return InvalidArgument("%s is %d, but a size must be positive", name, size);
  }
  return absl::OkStatus();
}

absl::Status CheckSizes(const GemmShape& gemm) {
  return CheckPositive({{"m", gemm.m}, {"n", gemm.n}, {"k", gemm.k}, {"batch", gemm.batch}});
}

absl::Status CheckSizes(const AttentionShape& attention) {
  RETURN_IF_ERROR(CheckPositive({{"batch", attention.batch},
                                 {"heads_q", attention.heads_q},
                                 {"heads_kv", attention.heads_kv},
                                 {"seq_q", attention.seq_q},
                                 {"seq_kv", attention.seq_kv},
                                 {"head_dim_qk", attention.head_dim_qk},
                                 {"head_dim_v", attention.head_dim_v}}));
  if (attention.heads_q % attention.heads_kv != 0) {
    return InvalidArgument("heads_q (%d) is not a multiple of heads_kv (%d)", attention.heads_q,
                           attention.heads_kv);
  }
  return absl::OkStatus();
}

}  // namespace

AttentionLibrary AttentionLibraryOf(std::string_view name) {
  if (ContainsIgnoringCase(name, "aiter")) return AttentionLibrary::kAiter;
  const bool aten = EqualsIgnoringCase(name, "aten") || name.starts_with("aten::");
  return aten ? AttentionLibrary::kAten : AttentionLibrary::kOther;
}

absl::Status ValidateShape(const SimulatedShape& shape) {
  RETURN_IF_ERROR(std::visit([](const auto& sizes) { return CheckSizes(sizes); }, shape));
  if (std::max(FlopsOf(shape), BytesOf(shape)) >= kMaxWork) {
    return InvalidArgument("%s is too large: its work overflows 64 bits", DescribeShape(shape));
  }
  return absl::OkStatus();
}

Precision TypeOf(const SimulatedShape& shape) {
  return std::visit([](const auto& sizes) { return sizes.type; }, shape);
}

SimulatedShape WithType(SimulatedShape shape, Precision type) {
  std::visit([&](auto& sizes) { sizes.type = type; }, shape);
  return shape;
}

std::string DescribeShape(const SimulatedShape& shape) {
  const std::string_view type = kPrecisionNames[TypeOf(shape)];
  if (const auto* gemm = std::get_if<GemmShape>(&shape)) {
    return StrCat(type, " GEMM ", gemm->batch == 1 ? "" : StrCat(gemm->batch, " of "), gemm->m, "x",
                  gemm->n, "x", gemm->k, " ", gemm->trans_a ? "T" : "N", gemm->trans_b ? "T" : "N",
                  gemm->bias ? " + bias" : "");
  }
  const auto& a = std::get<AttentionShape>(shape);
  return StrCat(type, a.causal ? " causal" : "", " attention ", a.backward ? "bwd" : "fwd", " B",
                a.batch, " H", a.heads_q, "/", a.heads_kv, " N", a.seq_q, "/", a.seq_kv, " d",
                a.head_dim_qk, "/", a.head_dim_v);
}

double OutputBytes(Precision type) {
  return type == kInt8 ? 4 : std::max(2.0, kPrecisionBytes[type]);
}

double UnmaskedScores(double seq_q, double seq_kv) {
  const double diagonal = std::min(seq_q, seq_kv);
  return seq_q * seq_kv - diagonal * diagonal / 2;
}

double FlopsPerScore(const AttentionShape& shape) {
  const double qk = shape.head_dim_qk;
  const double v = shape.head_dim_v;
  return shape.backward ? 2 * (3 * qk + 2 * v) : 2 * (qk + v);
}

double FlopsOf(const SimulatedShape& shape) {
  if (const auto* gemm = std::get_if<GemmShape>(&shape)) {
    return (2.0 * gemm->k + (gemm->bias ? 1 : 0)) * gemm->m * gemm->n * gemm->batch;
  }
  const auto& a = std::get<AttentionShape>(shape);
  const double scores =
      a.causal ? UnmaskedScores(a.seq_q, a.seq_kv) : static_cast<double>(a.seq_q) * a.seq_kv;
  return FlopsPerScore(a) * scores * a.heads_q * a.batch;
}

double GemmBytes(const GemmShape& gemm, double left, double right, double result) {
  const double m = gemm.m;
  const double n = gemm.n;
  return gemm.batch * ((m * left + n * right) * gemm.k + (m * n + (gemm.bias ? n : 0)) * result);
}

double BytesOf(const SimulatedShape& shape) {
  const double element = kPrecisionBytes[TypeOf(shape)];
  if (const auto* gemm = std::get_if<GemmShape>(&shape)) {
    return GemmBytes(*gemm, element, element, OutputBytes(gemm->type));
  }
  const auto& a = std::get<AttentionShape>(shape);
  const double queries = static_cast<double>(a.heads_q) * a.seq_q;
  const double keys = static_cast<double>(a.heads_kv) * a.seq_kv;
  const double qk = a.head_dim_qk;
  const double v = a.head_dim_v;
  return element * a.batch *
         (a.backward ? queries * (2 * qk + v) + 2 * keys * (qk + v) : (queries + keys) * (qk + v));
}

}  // namespace purlin
