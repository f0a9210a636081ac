#include "analysis/operators/models/work.h"

#include <absl/strings/str_join.h>

#include <string>
#include <vector>

#include "analysis/operators/models/operator_table.h"
#include "analysis/operators/operator_profile.h"
#include "base/strings.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

// Each argument is a tensor's sizes, or with none a scalar, whose value is the next of `scalars`.
OperatorWork ModelledWork(std::string_view name, const std::vector<Sizes>& arguments,
                          const std::vector<std::string>& scalars = {},
                          std::string_view type = "c10::BFloat16") {
  std::vector<std::string> dims;
  std::vector<std::string> types;
  std::vector<std::string> values;
  auto scalar = scalars.begin();
  for (const Sizes& sizes : arguments) {
    dims.push_back(StrCat("[", absl::StrJoin(sizes, ","), "]"));
    types.push_back(StrCat("\"", sizes.empty() ? "Scalar" : type, "\""));
    values.push_back(StrCat("\"", sizes.empty() && scalar != scalars.end() ? *scalar++ : "", "\""));
  }
  const auto list = [](const auto& items) { return StrCat("[", Join(items, ","), "]"); };
  const OperatorSignature recorded = {
      .dims = list(dims), .types = list(types), .values = list(values)};
  const Arguments parsed({recorded.dims, "", recorded.types, recorded.values});
  return FindOperator(name)->model({name, parsed, ServingStep()}).value();
}

MATCHER_P3(IsWork, sheet, flops, bytes, "") {
  *result_listener << arg.sheet << " with " << arg.flops << " FLOPs and " << arg.bytes << " bytes";
  return arg.sheet == sheet && arg.flops == flops && arg.bytes == bytes;
}

// Some tensors, and then `count` scalars.
std::vector<Sizes> WithScalars(std::vector<Sizes> tensors, size_t count) {
  tensors.resize(tensors.size() + count);
  return tensors;
}

TEST(OperatorWork, OfAttention) {
  const Sizes heads = {2, 4, 128, 64};
  const int scores = 2 * 4 * 128 * 128;
  const int elements = 2 * 4 * 128 * 64;
  EXPECT_THAT(ModelledWork("aten::_scaled_dot_product_flash_attention",
                           WithScalars({heads, heads, heads}, 2), {"0.", "True"}),
              IsWork("SDPA_fwd", 2 * scores * 64, 2 * 4 * elements));
  EXPECT_THAT(ModelledWork("aten::_scaled_dot_product_flash_attention_backward",
                           {heads, heads, heads, heads}),
              IsWork("SDPA_bwd", 10 * scores * 64, 2 * 7 * elements));
  // Of 300 tokens in three sequences, one has 200 and the others 50 each.
  const Sizes tokens = {300, 4, 64};
  const OperatorWork varlen =
      ModelledWork("flash_attn::_flash_attn_varlen_forward",
                   WithScalars({tokens, tokens, tokens, {4}, {4}}, 2), {"200", "200"});
  EXPECT_EQ(varlen.sheet, "SDPA_fwd");
  EXPECT_EQ(varlen.flops, 4 * 4 * 64 * (200 * 200 + 2 * 50 * 50));
}

TEST(OperatorWork, OfTheOtherFamilies) {
  EXPECT_THAT(ModelledWork("aten::convolution", WithScalars({{1, 3, 32, 32}, {8, 3, 3, 3}}, 7),
                           {"", "[2, 2]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "1"}),
              IsWork("CONV_fwd", 2 * 8 * 16 * 16 * 27, 2 * (3 * 32 * 32 + 8 * 27 + 8 * 16 * 16)));
  EXPECT_THAT(ModelledWork("aten::mul", {{8, 16}, {16}}), IsWork("BinaryElementwise", 128, 544));
  EXPECT_THAT(ModelledWork("aten::sum", {{8, 16}}, {}, "float"), IsWork("Reduce_fwd", 128, 516));
  const OperatorWork norm = ModelledWork("aten::layer_norm", {{8, 16}, {}, {16}, {16}}, {"[16]"});
  EXPECT_EQ(norm.sheet, "Normalization");
  EXPECT_EQ(norm.flops, 5 * 128 + 6 * 16);
}

TEST(OperatorWork, FlashAttentionIsCausalInBothLayoutsOfItsBackward) {
  for (const size_t count : {8, 9}) {
    const std::vector<Sizes> tensors(count, {2, 128, 4, 64});
    const OperatorWork work =
        ModelledWork("flash_attn::_flash_attn_backward", WithScalars(tensors, 5),
                     {"0.", "0.125", "True", "-1", "-1"});
    EXPECT_EQ(work.sheet, "SDPA_bwd");
    EXPECT_EQ(work.flops, 5 * 2 * 4 * 128 * 128 * 64);
  }
}

TEST(OperatorWork, ASlidingWindowKeepsABandOfTheScores) {
  const auto work = [](int64_t queries, const char* causal, const char* left, const char* right) {
    const Sizes keys = {1, 1024, 1, 64};
    return ModelledWork("flash_attn::_flash_attn_forward",
                        WithScalars({{1, queries, 1, 64}, keys, keys}, 5),
                        {"0.", "1.", causal, left, right});
  };
  EXPECT_EQ(work(1024, "True", "127", "0").flops, 256 * (1024 * 1024 - 896 * 896) / 2);
  EXPECT_EQ(work(1024, "False", "63", "64").flops, 256 * (1024 * 1024 - 960 * 960));
  EXPECT_THAT(work(1, "True", "127", "0"), IsWork("SDPA_fwd", 256 * 128, 256 * 129));
  const OperatorWork unlimited = work(1024, "True", "-1", "-1");
  EXPECT_THAT(work(1024, "True", "4095", "0"),
              IsWork("SDPA_fwd", unlimited.flops, unlimited.bytes));
  const Sizes tokens = {2048, 1, 64};
  const OperatorWork varlen = ModelledWork("flash_attn::_flash_attn_varlen_forward",
                                           WithScalars({tokens, tokens, tokens, {3}, {3}}, 7),
                                           {"1024", "1024", "0.", "1.", "True", "127", "0"});
  EXPECT_EQ(varlen.flops, 256 * (1024 * 1024 - 896 * 896));
}

}  // namespace
}  // namespace purlin
