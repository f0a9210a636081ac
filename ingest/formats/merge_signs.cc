#include "ingest/formats/merge_signs.h"

#include <algorithm>

namespace purlin {
namespace {

// Enough to outvote a few faulty records, and small enough to stay in the processor's cache.
constexpr size_t kSampledIds = 256;

}  // namespace

void MergeSigns::AddHostEvent(int64_t process) {
  if (host_ == kNullInt) host_ = process;
  several_hosts_ |= process != host_ && process != kNullInt;
}

void MergeSigns::AddGpuEvent(int64_t process, bool process_is_device) {
  if (gpu_ == kNullInt) gpu_ = process;
  several_gpus_ |= process != gpu_ && process != kNullInt;
  renamed_gpu_ |= !process_is_device;
}

void MergeSigns::AddCall(int64_t correlation, int64_t name) {
  if (correlation <= 0) return;
  if (const auto found = calls_.find(correlation); found != calls_.end()) {
    // A runtime's call and the driver's call within it may share an id, but not a name.
    found->second.second |= found->second.first == name;
  } else if (calls_.size() < kSampledIds) {
    calls_[correlation] = {name, false};
  }
}

void MergeSigns::AddKernel(int64_t correlation, int64_t device) {
  if (correlation <= 0 || !calls_.empty()) return;
  if (const auto found = kernels_.find(correlation); found != kernels_.end()) {
    // The kernels of a graph share an id, on one GPU.
    found->second.second |= found->second.first != device;
  } else if (kernels_.size() < kSampledIds) {
    kernels_[correlation] = {device, false};
  }
}

void MergeSigns::AddStep(int64_t name, int64_t start, int64_t end) {
  const auto [step, is_new] = steps_.try_emplace(name, start, end);
  step_repeats_ |= !is_new && start < step->second.second && step->second.first < end;
}

bool MergeSigns::repeats_itself() const {
  const Sample& sample = calls_.empty() ? kernels_ : calls_;
  const auto repeated =
      std::ranges::count_if(sample, [](const auto& entry) { return entry.second.second; });
  return step_repeats_ || 2 * repeated > std::ssize(sample);
}

}  // namespace purlin
