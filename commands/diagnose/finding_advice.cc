// What to try about each kind of finding.
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "analysis/operators/copy_route.h"
#include "analysis/operators/kernel_traits.h"
#include "base/strings.h"
#include "commands/diagnose/finding_text.h"
#include "commands/diagnose/link_text.h"

namespace purlin {
namespace {

// GEMM tiles divide sizes that are multiples of this.
constexpr int64_t kTileMultiple = 64;

std::string_view AdviceOnCommunication(std::string_view collective, bool serves) {
  const std::string name = Lower(collective);
  if (name.starts_with("mpi")) {
    return "Start the exchange earlier and compute while it runs, send fewer and larger messages, "
           "and check that MPI works on GPU memory directly.";
  }
  if (name.starts_with("gloo:")) {
    return "Gloo communicates through the CPUs. Use NCCL or RCCL for tensors on a GPU, or exchange "
           "less often.";
  }
  if (Contains(name, "barrier")) return "Remove the barrier from the step.";
  if (Mentions(name, {"all_to_all", "alltoall"})) {
    return "Keep the exchange within a node, or split the batch so that one part computes while "
           "the other is exchanged.";
  }
  if (!serves && Mentions(name, {"gather", "scatter"})) {
    return "Prefetch the next layer's parameters, shard within a node only, or reduce in bf16.";
  }
  if (Mentions(name, {"send", "recv"})) {
    return "Overlap sends and receives with computation, or put neighbouring stages on one node.";
  }
  if (serves) {
    return "Split the model over fewer GPUs if it fits, keep them within a node, or try the "
           "server's own all-reduce for small messages.";
  }
  return "Reduce in a 16-bit type, accumulate gradients over more batches, or start reducing "
         "earlier with smaller buckets. `purlin report` shows the bandwidth that the links gave.";
}

std::string_view AdviceOnSync(std::string_view call) {
  if (Mentions(call, {"item", "_local_scalar_dense", "is_nonzero"})) {
    return "Keep the value on the GPU, and read it once every few steps.";
  }
  if (Mentions(call, {"aten::to", "aten::copy_", "Memcpy"})) {
    return "Copy asynchronously with pinned memory (non_blocking=True), and wait only where the "
           "data is used.";
  }
  if (call.starts_with("aten::")) {
    return "This operator reads a result back, often a size that depends on the data. Use a form "
           "with a fixed shape, such as a mask.";
  }
  return "Remove the call, or let the stream wait for an event so that the host runs ahead.";
}

std::string_view AdviceOnCopy(std::string_view copy) {
  const CopyRoute route = RouteOfCopy(copy);
  if (route.host_memory == CopyRoute::HostMemory::kPageable) {
    return "Pin the host memory (pin_memory=True), and copy on another stream ahead of its use.";
  }
  return CopyLeavesTheGpu(copy)
             ? "Keep the data on the GPU, or copy it on another stream while kernels run."
             : "Avoid the copy: work in place, or keep the tensor in the layout that is needed.";
}

std::string_view AdviceOnHostCode(std::string_view name, const SourceGaps& gaps) {
  if (name.starts_with(kUnnamedCode)) {
    return "To see what this code is, put ranges around it, or record Python stacks (purlin "
           "profile --torch --with-stack, or with_stack=True).";
  }
  if (name.starts_with(kSlowCalls) && Contains(name, "Memcpy")) {
    return "The call stages pageable memory. Pin the host memory (pin_memory=True).";
  }
  if (name.starts_with(kSlowCalls) || Mentions(name, {"ModuleLoad", "LibraryLoad"})) {
    return "A kernel's code is loaded at its first launch, so this is most likely warm-up. Record "
           "after the first steps.";
  }
  if (name.starts_with("aten::") || name.starts_with("autograd::")) {
    return gaps.no_kernels
               ? "This operator runs on the CPU. Move it to a GPU, or give it more threads."
               : "Check that its tensors are on the GPU, and that it is not given thousands of "
                 "small ones or tuned at first use.";
  }
  return gaps.no_kernels
             ? "Run it less often, or on another thread."
             : "Run it less often or on another thread, or launch the next GPU work before it.";
}

// `shape` is as NameOfShape gives it.
std::string AdviceOnShape(std::string_view shape) {
  const std::string name = Lower(shape);
  if (Mentions(name, {"attention", "attn", "mha", "mla", "sdpa"})) {
    return "Try another attention backend, or a newer version of this one.";
  }
  if (Contains(name, "conv")) {
    return "Let the library search for a kernel (torch.backends.cudnn.benchmark = True), and try "
           "channels_last.";
  }
  if (Mentions(name, {"moe", "expert", "grouped"}))
    return "Tune the experts' kernel for this model and GPU.";
  static const LazyRE2 sizes = {R"( (?:\d+x)?(\d{1,9})x(\d{1,9})x(\d{1,9})\b)"};
  std::array<int64_t, 3> mnk{};
  const bool pads = RE2::PartialMatch(name, *sizes, mnk.data(), &mnk[1], &mnk[2]) &&
                    std::ranges::any_of(mnk, [](int64_t size) {
                      return size > kTileMultiple && size % kTileMultiple != 0;
                    });
  return StrCat("Tune the GEMM library for this shape",
                name.starts_with("aten::") ? " (PYTORCH_TUNABLEOP_ENABLED=1 on ROCm)" : "",
                pads ? StrCat(", or pad its sizes to multiples of ", kTileMultiple, ".") : ".");
}

}  // namespace

std::string AdviceOnFinding(const StepFinding& finding, const SourceGaps& gaps) {
  const std::string_view name =
      finding.subjects.empty() ? std::string_view() : finding.subjects[0].name;
  switch (finding.cause) {
    case StepCause::kStraggler:
      return finding.host_is_slow
                 ? "Check the CPU and NUMA binding there, other processes on the node, and work "
                   "that only this rank does."
                 : "Check that GPU's clocks, power cap and temperature, and whether it gets more "
                   "data than the others. If it stays slow, drain the node.";
    case StepCause::kCommunication:
      if (finding.links && !AdviceOnLinks(finding.links->verdict).empty()) {
        const bool is_open = finding.links->verdict == LinkVerdict::kUnknownNetwork;
        return StrCat(is_open ? StrCat(AdviceOnCommunication(name, gaps.serves), " ") : "",
                      AdviceOnLinks(finding.links->verdict));
      }
      return StrCat(
          gaps.missing_ranks > 0 ? "First record all ranks, to rule out a late one. " : "",
          AdviceOnCommunication(name, gaps.serves));
    case StepCause::kInput:
      return Contains(name, "SingleProcess")
                 ? "The loader runs in the training process. Give it num_workers above 0."
                 : "Raise num_workers and prefetch_factor, or make a sample cheaper to read and "
                   "decode.";
    case StepCause::kSync:
      return std::string(AdviceOnSync(name));
    case StepCause::kLaunch:
      return Contains(name, "GraphLaunch")
                 ? "Capture more of the step in one graph, or fuse its kernels."
             : gaps.serves
                 ? "Let the server replay graphs for batches of this size, and overlap its "
                   "scheduling with the GPU's work. The profiler itself adds to this time."
             : name.starts_with("hip") || name.starts_with("cu")
                 ? "Capture the step in a HIP or CUDA graph, or fuse small kernels. The profiler "
                   "itself adds to this time."
                 : "Replay the step as a graph, fuse operators with torch.compile, or use a larger "
                   "batch. The profiler itself adds to this time.";
    case StepCause::kAllocator:
      return "Allocate once and reuse the memory. In PyTorch, do not call empty_cache() in the "
             "loop, and try expandable_segments:True in PYTORCH_CUDA_ALLOC_CONF.";
    case StepCause::kHost:
      return std::string(AdviceOnHostCode(name, gaps));
    case StepCause::kCopy:
      return std::string(AdviceOnCopy(name));
    case StepCause::kKernel:
      return IsSimulatedRate(finding.known_from) ? AdviceOnShape(finding.subjects[0].context)
             : finding.known_from == KnownRate::kBandwidth
                 ? "Make its tensors contiguous and of one type, or fuse it with its neighbours."
                 : "`purlin roofline` names what limits this kernel, and what to try.";
  }
  return {};
}

}  // namespace purlin
