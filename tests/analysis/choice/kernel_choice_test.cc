#include "analysis/choice/kernel_choice.h"

#include "gpu/kernel_names.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<std::string> KernelsToChooseFrom() {
  return {"add",
          "add_bias",
          "Cijk_Ailk_Bljk_BBS_BH_MT256x224x64_MI16x16x1_SN_LDSB1_AFC1_AFEM1_ASEM1_ISA942_WG32_8_1",
          "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, sum_functor>>(Args)",
          "void at::native::reduce_kernel<128, 4, at::native::ReduceOp<float, sum_functor>>(Args)",
          "1"};
}

absl::StatusOr<std::vector<int>> PickedPlaces(const std::vector<std::string>& patterns,
                                              const std::vector<std::string>& names = {}) {
  std::vector<std::string> warnings;
  ASSIGN_OR_RETURN(const std::vector<bool> picked,
                   PickKernels(patterns, names, KernelsToChooseFrom(), warnings));
  std::vector<int> places;
  for (int i = 0; i < std::ssize(picked); ++i) {
    if (picked[i]) places.push_back(i);
  }
  return places;
}

TEST(PickKernels, FindsEachKernelByTheNameThatATableShows) {
  const std::vector<std::string> kernels = KernelsToChooseFrom();
  for (const size_t width : {44, 60, 100}) {
    const std::vector<std::string> shown = FitKernelNames(kernels, width);
    for (int i = 0; i < 5; ++i)
      EXPECT_THAT(PickedPlaces({shown[i]}).value(), ElementsAre(i)) << shown[i];
  }
  EXPECT_THAT(PickedPlaces({"GEMM bf16"}).value(), ElementsAre(2));
  EXPECT_THAT(PickedPlaces({"gemm BF16"}).value(), ElementsAre(2));
  EXPECT_THAT(PickedPlaces({"GEMM fp8"}), FailsWith("matches no kernel"));
  EXPECT_THAT(PickedPlaces({"…"}), FailsWith("matches no kernel"));
}

TEST(PickKernels, TakesListsOfNumbersThatNoNameHolds) {
  EXPECT_THAT(PickedPlaces({"0, 2"}).value(), ElementsAre(0, 2));
  EXPECT_THAT(PickedPlaces({"1-3"}).value(), ElementsAre(1, 2, 3));
  EXPECT_THAT(PickedPlaces({"128, 4"}).value(), ElementsAre(4));
  EXPECT_THAT(PickedPlaces({"4-900000000000"}), FailsWith("has 6 kernels"));
}

TEST(PickKernels, AWholeNameIsNeverAPartOrANumber) {
  EXPECT_THAT(PickedPlaces({}, {"1"}).value(), ElementsAre(5));
  EXPECT_THAT(PickedPlaces({}, {"add_"}), FailsWith("no launch of add_"));
  std::vector<std::string> warnings;
  const std::vector<std::string> names = {"add", "gone"};
  EXPECT_THAT(PickKernels({}, names, KernelsToChooseFrom(), warnings).value(),
              ElementsAre(true, false, false, false, false, false));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("no launch of gone")));
}

}  // namespace
}  // namespace purlin
