// Tells the kernels that move data from those that compute, by name
// (gpu/data/kernel_transfers.txt).
//
//   TransferOfKernel("void vllm::cross_device_reduce_1stage<half, 8>(RankData*)");  // "allreduce"
//   TransferOfKernel("_ZN7deep_ep9intranode7combineILi8EEEvPv");  // "all_to_all (combine)"
//   TransferOfKernel("__amd_rocclr_copyBuffer");                  // "memcpy"
//   TransferOfKernel("flash_fwd_splitkv_combine_kernel");         // ""
#pragma once

#include <string>
#include <string_view>

namespace purlin {

// For NCCL's and RCCL's kernels too, since a trace says more about those than their names do.
inline constexpr std::string_view kUnknownCollective = "unknown";
// A put, a get or a signal, which no call on another rank answers.
inline constexpr std::string_view kOneSided = "one_sided";

// Empty for a kernel that computes. Otherwise kCopyClass, kFillClass (gpu/kernel_classes.h), or the
// kind of communication. The text is never freed.
std::string_view TransferOfKernel(std::string_view name);

// "ns::run" for "void ns::run<float>(int)" and for "_ZN2ns3runIfEEvi". An anonymous namespace is
// spelt "anonymous".
std::string QualifiedFunctionName(std::string_view kernel);

}  // namespace purlin
