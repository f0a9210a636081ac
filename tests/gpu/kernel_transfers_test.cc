#include "gpu/kernel_transfers.h"

#include <gtest/gtest.h>
#include <re2/re2.h>

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/strings.h"
#include "gpu/data_files.h"
#include "gpu/kernel_classes.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

void ExpectTransfer(std::string_view kind, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) EXPECT_EQ(TransferOfKernel(name), kind) << name;
}

void ExpectClass(std::string_view kernel_class, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) EXPECT_EQ(ClassOfKernel(name), kernel_class) << name;
}

TEST(KernelTransfersTest, EveryPatternIsValid) {
  for (const std::string_view line :
       Split(ContentsOf(GpuDataFiles(), "kernel_transfers.txt"), '\n')) {
    if (line.starts_with('#')) continue;
    for (const std::string_view word : SplitWords(line)) {
      EXPECT_TRUE(RE2(std::string(word)).ok()) << word;
    }
  }
}

TEST(KernelTransfersTest, NamesTheCollectivesOfOtherLibraries) {
  ExpectTransfer(
      "allreduce",
      {"void vllm::cross_device_reduce_1stage<__nv_bfloat16, 8>(vllm::RankData*, int)",
       "_ZN5aiter26cross_device_reduce_2stageIDF16bLi8ELb0EEEvPNS_8RankDataE.kd",
       "void quickreduce::allreduce_prototype_twoshot<quickreduce::AllReduceTwoshot<half>>(int)",
       "void aiter::allReduceQuantFp8<half, 8>(int)",
       "void tensorrt_llm::kernels::twoShotAllReduceKernel<half, 4, true>(AllReduceParams)",
       "void flashinfer::trtllm_mnnvl_allreduce::twoshotAllreduceKernel<8, half>(int)",
       "void (anonymous namespace)::multimem_all_reduce_kernel<c10::BFloat16, 16>(int)",
       "void <unnamed>::two_shot_all_reduce_kernel_inplace<float, 16, 8>(float**)",
       "void mscclpp::collective::allreducePacket<0, half>(half*)", "allreduce_LL_1node",
       "void userbuffers_fp16_sum_inplace_gpu_mc<8>(int)",
       "void rdxn_on_stream_kernel<float, (rdxn_ops)5>(int)"});
  ExpectTransfer("allgather", {"void (anonymous namespace)::multimem_all_gather_kernel<16>(char*)",
                               "_Z38userbuffers_fp16_sum_inplace_gpu_mc_agILi8EEviii",
                               "void aiter::allgather_vec<half, 8>(int)"});
  ExpectTransfer("reduce_scatter", {"void aiter::reduce_scatter_cross_device_store<half, 8>(int)",
                                    "void userbuffers_fp16_sum_inplace_gpu_rr_rs_oop_fp8<8>(int)"});
  ExpectTransfer("all_to_all (dispatch)",
                 {"void deep_ep::internode_ll::dispatch<true, false, 7168>(void*)",
                  "_ZN12primus_turbo7deep_ep9intranode8dispatchILi8EEEvPv",
                  "void deep_ep::elastic::hybrid_dispatch_impl<8>(ncclDevComm)",
                  "void mori::moe::EpDispatchIntraNodeKernel<hip_bfloat16>(int)",
                  "EpDispatchInterNodeV1KernelLowLatency_bf16",
                  "_ZN12_GLOBAL__N_114dispatchKernelILj10ELb1ELb1EEEvPi",
                  "void tensorrt_llm::kernels::moe_comm::moeA2ADispatchKernel<8>(int)"});
  ExpectTransfer("all_to_all (combine)", {"void deep_ep::legacy::internode::combine<false>(int4*)",
                                          "EpCombineIntraNodeKernel_bf16_nop2p"});
  ExpectTransfer("all_to_all (notify)", {"void deep_ep::intranode::notify_dispatch<8>(int)",
                                         "void deep_ep::internode::cached_notify<false>(int)"});
  ExpectTransfer("all_to_all", {"c10d::nvshmem_extension::allToAllV(void*)",
                                "rocshmem::rocshmem_alltoallmem_kernel(void*)"});
  ExpectTransfer("barrier", {"void barrier_on_stream_kernel_threadgroup<(threadgroup_t)1>(int)",
                             "_ZN4c10d16symmetric_memoryL14barrier_kernelEPPjiiim",
                             "rocshmem::rocshmem_barrier_all_kernel()"});
  ExpectTransfer(kOneSided, {"nvshmemi_proxy_rma_entrypoint(void*)", "rocshmem_putmem_kernel",
                             "rocshmem::get_kernel(void*)"});
  ExpectTransfer("send", {"kuserbuffers_pushsend(int*)"});
  ExpectTransfer(kUnknownCollective, {"ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)",
                                      "mscclKernel_Sum_half_Simple_false(ncclDevComm*)"});
}

TEST(KernelTransfersTest, LookAlikesCompute) {
  ExpectTransfer("",
                 {"void flash::flash_fwd_splitkv_combine_kernel<128>(Params)",
                  "void deep_ep::layout::get_dispatch_layout<256, 4, 8>(long const*)",
                  "void deep_ep::elastic::combine_reduce_epilogue_impl<8>(void*)",
                  "EpDispatchCopyToStaging_bf16",
                  "moe_dispatch_kernel",
                  "dispatch",
                  "small_reduce_kernel",
                  "void ck_tile::kentry<ck_tile::MoeSortingKernel<int>>(int)",
                  "triton_red_fused__to_copy_add_all_reduce_mean_0",
                  "block_all_reduce_sum_f32_kernel",
                  "void flashinfer::trtllm_allreduce::reduce_fusion::rms_norm_kernel<half>(int)",
                  "void flashinfer::trtllm_allreduce::lamport_initialize_kernel<half>(half*)",
                  "void aiter::local_device_load_rmsnorm<half, 256>(int)",
                  "pack_alltoall_buffer",
                  "all_gather_copy_in",
                  "void gemm_kernel<AllReduceParams>(nvshmem_team_t, ncclDevComm)",
                  "all_gather_matmul",
                  "nvshmemi_init_array_kernel",
                  "memcpy_triton_kernel",
                  "void copyBufferToGrid(float*)",
                  "_Z",
                  "_ZN99999999999999999999999x",
                  "(anonymous namespace)",
                  ""});
}

TEST(KernelTransfersTest, KnowsTheRuntimesCopiesAndFills) {
  for (const char* name :
       {"__amd_rocclr_copyBufferRectAligned.kd", "__amd_rocclr_copyImageToBuffer",
        "MEMORY_COPY_DEVICE_TO_HOST", "CopyHostToDevice", "Memcpy DtoD (Device -> Device)",
        "memcpy32_post", "[CUDA memcpy HtoD]", "MemcpyD2D"}) {
    EXPECT_EQ(WorkOfKernel(name), KernelWork::kCopy) << name;
    EXPECT_EQ(ClassOfKernel(name), kCopyClass) << name;
  }
  for (const char* name :
       {"__amd_rocclr_fillBufferAligned", "FillBuffer", "Memset (Device)", "memset32"}) {
    EXPECT_EQ(WorkOfKernel(name), KernelWork::kCompute) << name;
    EXPECT_EQ(ClassOfKernel(name), kFillClass) << name;
  }
}

TEST(KernelClassesTest, AccidentsOfSpellingGiveNoClass) {
  ExpectClass(kOtherClass,
              {"void split_embedding_forward_kernel<float>(fbgemm_gpu::FixedDivisor)",
               "void fbgemm_gpu::permute_pooled_embs_kernel<float>(float const*)",
               "_ZN10fbgemm_gpu23linearize_index_kernelIlEEvv",
               "void deep_gemm::transpose_fp32<512>(float const*)", "gemma3_embed_scale",
               "void compute_problem_sizes(cutlass::gemm::GemmCoord*)", "FusedGradClip",
               "convert_indices_backward",
               "void cudnn::pooling_fw_4d_kernel<float>(float*, cudnn::reduced_divisor)"});
  ExpectClass("RMSNorm", {"gemma_rmsnorm_kernel", "void GemmaRMSNormKernel<8>(half*)"});
  ExpectClass("reduce", {"void reduce_1Block_kernel<float, cublasGemvTensor<float>>(float)"});
  ExpectClass("GEMM", {"_fbgemm_grouped_gemm", "void deep_gemm::sm90_fp8_gemm_1d2d_impl<1>(int)",
                       "void cutlass::Kernel<cutlass_80_tensorop_s1688gemm_64x64>(Params)",
                       "void ck_tile::kentry<GemmAdd>(int)", "void run<GemmA>(int)",
                       "volta_sgemm_128x64_nt", "grouped_gemm_wgrad_kernel"});
  ExpectClass("CONV_bwd", {"void cutlass::Kernel<cutlass_simt_sdgrad_optimized>(Params)",
                           "ampere_scudnn_128x64_stridedB_small_nn_v1"});
}

}  // namespace
}  // namespace purlin
