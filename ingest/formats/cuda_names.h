// CUPTI names a call with the version of CUDA that brought it.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/numbers.h"

namespace purlin {

// "cudaLaunchKernel_v7000" gives "cudaLaunchKernel". The "_v2" of a function's own name stays.
inline std::string_view WithoutCudaVersion(std::string_view call) {
  constexpr int64_t kFirstVersion = 1000;
  const size_t at = call.rfind("_v");
  if (at == std::string_view::npos) return call;
  return ParseInt(call.substr(at + 2)).value_or(0) >= kFirstVersion ? call.substr(0, at) : call;
}

}  // namespace purlin
