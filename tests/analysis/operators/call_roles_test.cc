#include "analysis/operators/call_roles.h"

#include <gtest/gtest.h>

namespace purlin {
namespace {

TEST(CallRoles, KnowEachSpellingOfALaunch) {
  for (const char* name : {"cudaLaunchKernel", "cudaLaunchKernelExC_ptsz", "__cudaLaunchKernel",
                           "cuLaunchKernelEx", "hipExtModuleLaunchKernel"})
    EXPECT_EQ(RoleOfCall(name), CallRole::kLaunchesKernel) << name;
  for (const char* name : {"cudaLaunchHostFunc", "__cudaGetKernel", "cudaGraphAddKernelNode"})
    EXPECT_EQ(RoleOfCall(name), CallRole::kOther) << name;
}

TEST(CallRoles, KnowEachSpellingOfAWaitForTheDevice) {
  for (const char* name : {"cudaDeviceSynchronize", "cudaThreadSynchronize", "cuCtxSynchronize_v2"})
    EXPECT_EQ(EffectOfCall(name), CallEffect::kDeviceSync) << name;
}

TEST(CallRoles, BuildingAGraphCopiesFreesAndRecordsNothing) {
  for (const char* name : {"cudaGraphAddMemcpyNode", "hipGraphExecMemcpyNodeSetParams1D",
                           "cudaGraphAddMemFreeNode", "cudaGraphAddEventRecordNode"})
    EXPECT_EQ(EffectOfCall(name), CallEffect::kNone) << name;
}

}  // namespace
}  // namespace purlin
