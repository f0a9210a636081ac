// The families of operator models. Each function takes the slots in which an operator has its
// arguments, and makes the model for a row of operator_table.cc.
#pragma once

#include <optional>
#include <string_view>

#include "analysis/operators/models/work.h"

namespace purlin::models {

struct GemmSlots {
  int left = 0;
  int right = 1;
  int bias = kNoSlot;
  bool right_is_weight = false;  // its sizes are N,K
  int left_transposed = kNoSlot;
  int right_transposed = kNoSlot;
  // It multiplies in FP4. Operands of bytes hold pairs of values, and wider ones are quantised.
  bool in_fp4 = false;
};
OperatorModel Gemm(GemmSlots slots);
// Rows of slot 0, shared out among a stack of matrices in slot 1.
OperatorModel GroupedGemm();

struct GemmTypes {
  std::string_view left;
  std::string_view right;
  std::string_view result;      // empty for the usual one
  std::string_view arithmetic;  // empty for the left operand's
};
std::optional<OperatorWork> GemmWork(GemmShape shape, const GemmTypes& types);

enum class Pass { kForward, kBackward };

struct AttentionSlots {
  int query = 0;  // keys and values follow
  int dropout = kNoSlot;
  int causal = kNoSlot;
  int window = kNoSlot;      // its reach to the left and to the right, in two slots or as a pair
  bool heads_first = false;  // B,H,N,d and not B,N,H,d
  // For a query of tokens,H,d: the sequences' offsets, and their greatest lengths in two slots.
  int offsets = kNoSlot;
  int longest = kNoSlot;
};
OperatorModel Attention(Pass pass, AttentionSlots slots);
// The lengths come from the step's annotation.
OperatorModel PagedAttention(int query);
std::optional<OperatorWork> AttentionWork(AttentionShape shape, std::string_view type);

OperatorModel Convolution(Pass pass);
struct ConvolutionSizes {
  Sizes input;
  Sizes weight;
  Sizes output;
  std::string_view type;
  bool transposed = false;
  bool bias = false;
  Pass pass = Pass::kForward;
  int gradients = 0;  // of the input and the weight
};
std::optional<OperatorWork> ConvolutionWork(const ConvolutionSizes& sizes);

struct NormSlots {
  int input = 0;
  int weight = kNoSlot;
  int bias = kNoSlot;
  int training = kNoSlot;          // without it, statistics are always computed
  int normalized_shape = kNoSlot;  // without it, channels are axis 1, or for RMS the last
  bool adds_residual = false;
};
OperatorModel Norm(Pass pass, NormSlots slots);
OperatorModel RmsNorm(Pass pass, NormSlots slots);

struct Pointwise {
  int inputs = 1;  // the leading slots, of which some may be scalars
  double flops = 1;
  bool gives_bool = false;
};
OperatorModel Elementwise(Pointwise pointwise);
OperatorModel Copy();
OperatorModel Fill();
// Reads the tensors in `read` and writes those in `written`, with `flops` for each element written.
OperatorModel Streaming(std::string_view sheet, std::vector<int> read, std::vector<int> written,
                        double flops);
// A compiled kernel that moves each tensor at most once. Its arithmetic is unknown.
OperatorModel FusedKernel();

OperatorModel Reduction(int axes_slot);
// Gives a value for every element, as a running sum or a softmax does.
OperatorModel Scan(double flops);

}  // namespace purlin::models
