#include "analysis/operators/models/operator_table.h"

#include <vector>

#include "analysis/operators/models/families.h"
#include "base/strings.h"

namespace purlin {
namespace models {
namespace {

using enum Pass;
using Rows = std::vector<KnownOperator>;

constexpr bool kInner = true;

// For an operator whose versions differ in the tensors before its settings.
OperatorModel IfScalarAt(int slot, OperatorModel scalar, OperatorModel otherwise) {
  return [slot, scalar = std::move(scalar),
          otherwise = std::move(otherwise)](const OperatorCall& call) {
    return (call.arguments[slot].type == "Scalar" ? scalar : otherwise)(call);
  };
}

Rows GemmRows() {
  return {
      {"aten::mm aten::bmm aten::mv aten::_int_mm trtllm::cublas_scaled_mm", "GEMM", Gemm({})},
      {"aten::addmm aten::baddbmm aten::addmv aten::_addmm_activation", "GEMM",
       Gemm({.left = 1, .right = 2, .bias = 0})},
      {"aten::_scaled_mm", "GEMM", Gemm({.bias = 4})},
      {"aten::_scaled_mm_v2", "GEMM", Gemm({.bias = 8})},
      {"_C::cutlass_scaled_mm", "GEMM", Gemm({.left = 1, .right = 2, .bias = 5})},
      {"vllm::rocm_unquantized_gemm vllm::rocm_unquantized_gemm_impl aiter::gemm_a16w16", "GEMM",
       Gemm({.bias = 2, .right_is_weight = true})},
      {"aiter::gemm_a16w16_atomic aiter::_gemm_a16w16_asm aiter::gemm_a8w8 aiter::gemm_a8w8_ck "
       "aiter::gemm_a8w8_bpreshuffle aiter::gemm_a8w8_bpreshuffle_ck aiter::gemm_a8w8_blockscale "
       "aiter::gemm_a8w8_blockscale_ck aiter::gemm_a8w8_blockscale_cktile "
       "aiter::gemm_a8w8_blockscale_bpreshuffle_ck aiter::gemm_a8w8_blockscale_bpreshuffle_cktile "
       "vllm::rocm_aiter_triton_gemm_a8w8_blockscale "
       "sglang_profiler::fp8_utils_gemm_a8w8_blockscale bitsandbytes::int8_linear_matmul",
       "GEMM", Gemm({.right_is_weight = true})},
      {"primus_turbo::hipblaslt_gemm_fp8 primus_turbo_cpp_extension::hipblaslt_gemm_fp8", "GEMM",
       Gemm({.right = 2, .left_transposed = 5, .right_transposed = 6})},

      {"aiter::gemm_a4w4 aiter::gemm_a4w4_asm aiter::_gemm_a4w4_asm aiter::gemm_a4w4_blockscale "
       "aiter::gemm_afp4wfp4 aiter::gemm_afp4wfp4_preshuffle aiter::gemm_a16wfp4 "
       "aiter::gemm_a16wfp4_preshuffle vllm::gemm_with_dynamic_quant trtllm::nvfp4_gemm",
       "GEMM", Gemm({.right_is_weight = true, .in_fp4 = true})},
      {"_C::cutlass_scaled_fp4_mm sgl_kernel::cutlass_scaled_fp4_mm", "GEMM",
       Gemm({.left = 1, .right = 2, .right_is_weight = true, .in_fp4 = true})},
      {"vllm::flashinfer_mm_fp4", "GEMM", Gemm({.in_fp4 = true})},
      {"primus_turbo::hipblaslt_gemm_fp4 primus_turbo_cpp_extension::hipblaslt_gemm_fp4", "GEMM",
       Gemm({.right = 2, .left_transposed = 5, .right_transposed = 6, .in_fp4 = true})},

      {"aten::_grouped_mm aten::_scaled_grouped_mm aten::_scaled_grouped_mm_v2 "
       "primus_turbo::grouped_gemm_impl "
       "primus_turbo_cpp_extension::ck_grouped_gemm",
       "GEMM", GroupedGemm()},
      {"aten::dot aten::addbmm tex_ts::te_gemm_ts", "GEMM"},
  };
}

Rows AttentionRows() {
  const auto forward = [](std::string_view names, AttentionSlots slots, bool is_inner = false) {
    return KnownOperator{names, "SDPA_fwd", Attention(kForward, slots), is_inner};
  };
  const auto backward = [](std::string_view names, AttentionSlots slots, bool is_inner = false) {
    slots.query = 1;
    return KnownOperator{names, "SDPA_bwd", Attention(kBackward, slots), is_inner};
  };
  return {
      forward("aten::_scaled_dot_product_flash_attention",
              {.dropout = 3, .causal = 4, .heads_first = true}),
      forward(
          "aten::_scaled_dot_product_efficient_attention aten::_scaled_dot_product_cudnn_attention",
          {.dropout = 5, .causal = 6, .heads_first = true}),
      forward("aten::_flash_attention_forward",
              {.dropout = 7, .causal = 8, .window = 11, .offsets = 3, .longest = 5}, kInner),
      forward("FlashAttnFunc flash_attn::_flash_attn_forward aiter::_flash_attn_forward "
              "aiter::mha_fwd aiter::fmha_v3_fwd",
              {.dropout = 3, .causal = 5, .window = 6}),
      forward("aiter::wrapper_fmha_v3_fwd", {.query = 1, .dropout = 4, .causal = 6, .window = 7}),
      forward("flash_attn_3::fwd", {.causal = 24, .window = 25}),
      forward("flash_attn::_flash_attn_varlen_forward",
              {.dropout = 7, .causal = 9, .window = 10, .offsets = 3, .longest = 5}),
      forward("aiter::mha_varlen_fwd aiter::fmha_v3_varlen_fwd",
              {.dropout = 8, .causal = 12, .window = 13, .offsets = 3, .longest = 5}),
      {"aten::_efficient_attention_forward aten::_cudnn_attention_forward", "SDPA_fwd"},

      backward("aten::_scaled_dot_product_flash_attention_backward",
               {.dropout = 10, .causal = 11, .heads_first = true}),
      backward("aten::_scaled_dot_product_efficient_attention_backward",
               {.dropout = 9, .causal = 11, .heads_first = true}),
      backward("aten::_scaled_dot_product_cudnn_attention_backward",
               {.dropout = 13, .causal = 14, .heads_first = true}),
      backward("aten::_flash_attention_backward",
               {.dropout = 10, .causal = 11, .window = 15, .offsets = 6, .longest = 8}, kInner),
      {"flash_attn::_flash_attn_backward", "SDPA_bwd",
       IfScalarAt(8, Attention(kBackward, {.query = 1, .dropout = 8, .causal = 10, .window = 11}),
                  Attention(kBackward, {.query = 1, .dropout = 9, .causal = 11, .window = 12}))},
      backward("flash_attn::_flash_attn_varlen_backward",
               {.dropout = 13, .causal = 15, .window = 16, .offsets = 9, .longest = 11}),
      backward("aiter::_flash_attn_backward", {.dropout = 10, .causal = 12, .window = 13}),
      backward("aiter::mha_bwd aiter::fmha_v3_bwd", {.dropout = 6, .causal = 8, .window = 9}),
      backward("aiter::wrapper_fmha_v3_bwd", {.dropout = 7, .causal = 9, .window = 10}),
      backward("aiter::mha_varlen_bwd aiter::fmha_v3_varlen_bwd",
               {.dropout = 10, .causal = 13, .window = 14, .offsets = 6, .longest = 8}),
      {"aten::_efficient_attention_backward aten::_cudnn_attention_backward FlashAttnFuncBackward",
       "SDPA_bwd"},

      {"vllm::unified_attention_with_output aiter::mha_batch_prefill", "InferenceAttention",
       PagedAttention(0)},
      {"aiter::paged_attention_ragged sglang_profiler::attention_paged_attention_ragged",
       "InferenceAttention", PagedAttention(2)},
      {"sglang::store_cache _C_cache_ops::reshape_and_cache _C_cache_ops::reshape_and_cache_flash",
       "InferenceAttention", Streaming("InferenceAttention_fwd", {0, 1}, {0, 1}, 0), kInner},
  };
}

Rows ConvolutionAndNormRows() {
  return {
      {"aten::convolution", "CONV_fwd", Convolution(kForward)},
      {"aten::convolution_backward", "CONV_bwd", Convolution(kBackward)},

      {"aten::batch_norm aten::native_batch_norm aten::miopen_batch_norm aten::cudnn_batch_norm "
       "aten::instance_norm",
       "NORM_fwd", Norm(kForward, {.weight = 1, .bias = 2, .training = 5})},
      {"aten::layer_norm aten::native_layer_norm", "NORM_fwd",
       Norm(kForward, {.weight = 2, .bias = 3, .normalized_shape = 1})},
      {"aten::group_norm", "NORM_fwd", Norm(kForward, {.weight = 2, .bias = 3})},
      {"aten::native_group_norm", "NORM_fwd", Norm(kForward, {.weight = 1, .bias = 2})},
      {"aten::_fused_rms_norm", "NORM_fwd",
       RmsNorm(kForward, {.weight = 2, .normalized_shape = 1})},
      {"aten::native_batch_norm_backward", "NORM_bwd",
       Norm(kBackward, {.weight = 2, .training = 7})},
      {"aten::miopen_batch_norm_backward aten::cudnn_batch_norm_backward", "NORM_bwd",
       Norm(kBackward, {.weight = 2})},
      {"aten::native_layer_norm_backward", "NORM_bwd",
       Norm(kBackward, {.weight = 5, .bias = 6, .normalized_shape = 2})},
      {"aten::native_group_norm_backward", "NORM_bwd", Norm(kBackward, {.weight = 4})},
      {"aten::_fused_rms_norm_backward", "NORM_bwd",
       RmsNorm(kBackward, {.weight = 4, .normalized_shape = 2})},

      {"aiter::rms_norm aiter::rmsnorm2d_fwd_ck", "RMSNorm", RmsNorm(kForward, {.weight = 1})},
      {"aiter::rmsnorm _C::rms_norm sgl_kernel::rmsnorm", "RMSNorm",
       RmsNorm(kForward, {.input = 1, .weight = 2})},
      {"aiter::add_rmsnorm aiter::rmsnorm2d_fwd_with_add_ck", "RMSNorm",
       RmsNorm(kForward, {.input = 1, .weight = 4, .adds_residual = true})},
      {"_C::fused_add_rms_norm sgl_kernel::fused_add_rmsnorm", "RMSNorm",
       RmsNorm(kForward, {.weight = 2, .adds_residual = true})},
  };
}

Rows ElementwiseRows() {
  return {
      {"aten::abs aten::neg aten::exp aten::exp2 aten::log aten::log1p aten::sqrt aten::rsqrt "
       "aten::reciprocal aten::sin aten::cos aten::tanh aten::erf aten::sigmoid aten::silu "
       "aten::gelu aten::elu aten::leaky_relu aten::softplus aten::hardtanh aten::clamp "
       "aten::clamp_min aten::clamp_max aten::threshold aten::pow aten::floor aten::ceil "
       "aten::round aten::sign aten::bitwise_not aten::logical_not",
       "elementwise", Elementwise({})},
      {"aten::add aten::sub aten::mul aten::div aten::remainder aten::maximum aten::minimum "
       "aten::bitwise_and aten::bitwise_or aten::bitwise_xor aten::masked_fill "
       "aten::threshold_backward aten::gelu_backward aten::silu_backward aten::sigmoid_backward "
       "aten::tanh_backward aten::native_dropout_backward",
       "elementwise", Elementwise({.inputs = 2})},
      {"aten::eq aten::ne aten::lt aten::le aten::gt aten::ge aten::logical_and aten::logical_or",
       "elementwise", Elementwise({.inputs = 2, .gives_bool = true})},
      {"aten::where", "elementwise", Elementwise({.inputs = 3})},
      {"aten::addcmul aten::addcdiv aten::lerp", "elementwise",
       Elementwise({.inputs = 3, .flops = 3})},
      {"aten::copy", "elementwise", Copy()},
      {"aten::fill", "elementwise", Fill()},
      {"aiter::silu_and_mul aiter::gelu_and_mul aiter::gelu_tanh_and_mul _C::silu_and_mul "
       "_C::gelu_and_mul sgl_kernel::silu_and_mul sgl_kernel::gelu_and_mul",
       "elementwise", Streaming("UnaryElementwise", {1}, {0}, 5)},
      {"sgl_kernel::rotary_embedding _C::rotary_embedding", "RoPE_fwd",
       Streaming("RoPE_fwd", {1, 2}, {1, 2}, 3)},
      {"triton_poi triton_red triton_per", "triton", FusedKernel()},

      {"aten::sum aten::mean aten::prod aten::max aten::min aten::amax aten::amin aten::argmax "
       "aten::argmin aten::all aten::any aten::var aten::std",
       "reduce", Reduction(1)},
      {"aten::linalg_vector_norm", "reduce", Reduction(2)},
      {"aten::cumsum aten::cumprod", "reduce", Scan(1)},
      {"aten::_softmax aten::_log_softmax", "reduce", Scan(5)},
  };
}

// Each backend has convolution operators of its own, and up to PyTorch 1.10 one for each gradient
// too: aten::miopen_convolution_transpose_backward_input. Their kernels' names do not tell the
// pass, since the backward pass of a convolution is the forward pass of its transpose.
const KnownOperator* FindBackendConvolution(std::string_view name) {
  static const KnownOperator forward = {.category = "CONV_fwd"};
  static const KnownOperator backward = {.category = "CONV_bwd"};
  if (name.starts_with("aten::") && Contains(name, "conv") && !Contains(name, "convert")) {
    return Contains(name, "backward") ? &backward : &forward;
  }
  // Autograd's node, where the operators below it were not recorded.
  return Contains(name, "ConvolutionBackward") || Contains(name, "ConvolutionTransposeBackward")
             ? &backward
             : nullptr;
}

StringMap<KnownOperator> IndexRows() {
  StringMap<KnownOperator> index;
  for (const Rows& rows :
       {GemmRows(), AttentionRows(), ConvolutionAndNormRows(), ElementwiseRows()}) {
    for (const KnownOperator& row : rows) {
      for (const std::string_view name : SplitWords(row.names)) index.emplace(name, row);
    }
  }
  return index;
}

}  // namespace
}  // namespace models

const KnownOperator* FindOperator(std::string_view name) {
  static const StringMap<KnownOperator> index = models::IndexRows();
  // SGLang numbers its wrappers, and Inductor appends what it fused.
  if (name.starts_with("sglang_profiler::"))
    name = name.substr(0, name.find_last_not_of("0123456789") + 1);
  if (name.starts_with("triton_")) name = name.substr(0, name.find("_fused"));
  if (name.ends_with('_')) name.remove_suffix(1);
  const auto found = index.find(name);
  return found == index.end() ? models::FindBackendConvolution(name) : &found->second;
}

}  // namespace purlin
