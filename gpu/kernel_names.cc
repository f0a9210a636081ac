#include "gpu/kernel_names.h"

#include "base/fit_names.h"
#include "gpu/kernel_classes.h"
#include "gpu/kernel_transfers.h"

namespace purlin {

std::string_view WithoutDescriptorSuffix(std::string_view name) {
  for (const std::string_view suffix : {" [clone .kd]", " (.kd)", ".kd"}) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

std::vector<std::string> FitKernelNames(std::span<const std::string> names, size_t width) {
  return FitNames(names, width, ShortKernelName);
}

KernelWork WorkOfKernel(std::string_view name) {
  const std::string_view transfer = TransferOfKernel(name);
  // A fill counts as computing, as it does where the tracer files it as a fill.
  if (transfer.empty() || transfer == kFillClass) return KernelWork::kCompute;
  return transfer == kCopyClass ? KernelWork::kCopy : KernelWork::kCommunication;
}

}  // namespace purlin
