// Kernel names as profilers spell them, and as people want to read them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace purlin {

// Without the ".kd", " [clone .kd]" or " (.kd)" that some tools leave at the end.
std::string_view WithoutDescriptorSuffix(std::string_view name);

// The part that says what the kernel does: no return type, arguments or namespaces, and for a
// library's launcher, such as Kokkos', the user's functor. Two kernels may share one.
std::string ShortKernelName(std::string_view name);

// Printable names of at most `width` columns. Names that differ stay different, and names that
// already fit are kept.
std::vector<std::string> FitKernelNames(std::span<const std::string> names, size_t width);

enum class KernelWork { kCompute, kCommunication, kCopy };
KernelWork WorkOfKernel(std::string_view name);

}  // namespace purlin
