// What kind of work a kernel does, judged by its name alone (gpu/data/kernel_classes.txt).
#pragma once

#include <string_view>

namespace purlin {

inline constexpr std::string_view kCommunicationClass = "communication";
inline constexpr std::string_view kCopyClass = "memcpy";
inline constexpr std::string_view kFillClass = "memset";
inline constexpr std::string_view kOtherClass = "other";

// One of the above, or a class of that file, such as "GEMM". The text is never freed.
std::string_view ClassOfKernel(std::string_view name);

}  // namespace purlin
