#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "base/strings.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

std::string Kokkos(std::string_view driver) {
  return StrCat("void Kokkos::Impl::hip_parallel_launch_local_memory<Kokkos::Impl::", driver,
                ", 1024u, 1u>(Kokkos::Impl::", driver, ")");
}

TEST(ShortKernelName, DropsReturnTypeNamespacesAndArguments) {
  EXPECT_EQ(ShortKernelName("void app::flux<c10::Half, 64>(float*, int) [clone .kd]"),
            "flux<Half, 64>");
  EXPECT_EQ(ShortKernelName("(anonymous namespace)::scale(float*, float)"), "scale");
  EXPECT_EQ(ShortKernelName("void pick<(app::Mode)2, true>(int)"), "pick<2, true>");
  EXPECT_EQ(ShortKernelName("void apply<&(add(float, float)), float>(float*)"), "apply");
}

TEST(ShortKernelName, KeepsLabelsAndPlainNames) {
  for (const char* name : {"init A, 64x64", "step (2)", "Solve for f(x)", "Blas::gemm[TPL,double]",
                           "triton_poi_fused_add_0", "Cijk_SB_PostGSU8", "_Z", ""}) {
    EXPECT_EQ(ShortKernelName(name), name);
  }
}

TEST(ShortKernelName, FindsTheFunctorOfKokkos) {
  EXPECT_EQ(ShortKernelName(Kokkos("ParallelFor<app::relax<Kokkos::View<double**> >(Kokkos::View<"
                                   "double**> const&)::{lambda(int, int)#1}, Kokkos::MDRangePolicy<"
                                   "Kokkos::Rank<2u> >, Kokkos::HIP>")),
            "relax [parallel_for]");
  EXPECT_EQ(ShortKernelName(Kokkos("ParallelReduce<Kokkos::Impl::CombinedFunctorReducer<Solver::"
                                   "norm() const::'lambda0'(int, double&), Kokkos::Sum<double>>, "
                                   "Kokkos::RangePolicy<Kokkos::HIP>, Kokkos::HIP>")),
            "Solver::norm#2 [parallel_reduce]");
  EXPECT_EQ(ShortKernelName(Kokkos("ParallelScanWithTotal<md::Pair<Kokkos::HIP>, Kokkos::"
                                   "RangePolicy<Kokkos::HIP, md::TagCount<1> >, int>")),
            "Pair/TagCount<1> [parallel_scan]");
  EXPECT_EQ(ShortKernelName(Kokkos("ParallelFor<__nv_hdl_wrapper_t<false, false, __nv_dl_tag<int "
                                   "(*)(int, char**), &main, 3u>, void (int), double>, Kokkos::"
                                   "RangePolicy<Kokkos::Cuda>, Kokkos::Cuda>")),
            "main#3 [parallel_for]");
}

TEST(ShortKernelName, FindsTheLoopBodyOfRaja) {
  EXPECT_EQ(ShortKernelName("void RAJA::policy::hip::impl::forall_hip_kernel<RAJA::policy::hip::"
                            "hip_exec<RAJA::iteration_mapping::Direct, true>, RAJA::Iterators::"
                            "numeric_iterator<long, long, long*>, void perf::Daxpy::run<256ul>(int)"
                            "::{lambda(long)#1}, long, 256ul>(long)"),
            "Daxpy::run [RAJA forall]");
  EXPECT_EQ(ShortKernelName("void RAJA::internal::HipKernelLauncherFixed<256, RAJA::internal::"
                            "LoopData<camp::tuple<RAJA::Span<long, long>>, heat(int)::'lambda'(int,"
                            " int)>>(int)"),
            "heat [RAJA kernel]");
}

TEST(ShortKernelName, SpellsOutTensile) {
  EXPECT_EQ(ShortKernelName("Cijk_Alik_Bljk_BBS_BH_Bias_UserArgs_MT256x224x64_MI16x16x1_SN.kd"),
            "GEMM bf16 TN 256x224x64 [Tensile]");
  EXPECT_EQ(ShortKernelName("Custom_Cijk_Ailk_BjlkC_ZB_MT64x32x8_SN"),
            "GEMM complex128 NC 64x32x8 [Tensile]");
}

TEST(ShortKernelName, LooksThroughPyTorchsWrappers) {
  EXPECT_EQ(ShortKernelName("void at::native::vectorized_elementwise_kernel<4, at::native::"
                            "AUnaryFunctor<float, float, float, at::native::MulFunctor<float> >, "
                            "std::array<char*, 2ul> >(int)"),
            "MulFunctor<float> [elementwise]");
}

TEST(ShortKernelName, ReadsMangledAndOpenMpNames) {
  EXPECT_EQ(ShortKernelName("_ZN3lib8rms_normIDF16bLi256EEEvPT_"), "rms_norm");
  EXPECT_EQ(ShortKernelName("__omp_offloading_3f_1a2b__QMheatPsweep_l42"), "sweep:42 [OpenMP]");
  EXPECT_EQ(ShortKernelName("__omp_offloading_3f_1a2b__Z5solvePd_l7"), "solve:7 [OpenMP]");
}

TEST(ShortKernelName, GivesSomeNameForAnyCutOrShuffledOne) {
  const std::string name = Kokkos("ParallelFor<a::f<b<c>>(d)::{lambda(int)#1}, Kokkos::P<t>, e>");
  std::mt19937 random(1);
  for (size_t size = 1; size <= name.size(); ++size) {
    std::string damaged = name;
    std::swap(damaged[size - 1], damaged[random() % name.size()]);
    EXPECT_NE(ShortKernelName(damaged), "");
    EXPECT_NE(ShortKernelName(name.substr(0, size)), "");
  }
}

TEST(ShortKernelName, NamesThatShareOneShowWhereTheyDiffer) {
  const std::string start = "Cijk_Ailk_Bljk_DB_UserArgs_MT64x64x32_MI16x16x1_SN_LDSB1_AFC1_";
  const std::vector<std::string> names = {start + "WGM8", start + "WGM16"};
  EXPECT_THAT(FitKernelNames(names, 50),
              testing::ElementsAre("GEMM fp64 NN 64x64x32 [Tensile] …WGM8",
                                   "GEMM fp64 NN 64x64x32 [Tensile] …WGM16"));
}

TEST(KernelWorkTest, OnlyTheLibrariesNamesMarkCommunication) {
  for (const char* name : {"ncclDevKernel_Generic", "_Z17rcclGenericKernelv", "NCCL all-reduce"})
    EXPECT_EQ(WorkOfKernel(name), KernelWork::kCommunication) << name;
  for (const char* name : {"applyFuncClamp", "arcClip(float*)"})
    EXPECT_EQ(WorkOfKernel(name), KernelWork::kCompute) << name;
}

}  // namespace
}  // namespace purlin
