// `purlin profile --torch`: a few steps of an unchanged PyTorch program, and their diagnosis.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cli/profile/request.h"

namespace purlin {

struct TorchArguments {
  bool torch = false;
  std::optional<int64_t> steps;
  std::optional<Milliseconds> after;
  bool with_stack = false;
};
extern const FlagTable<TorchArguments> kTorchFlags;

// Refuses rocprofv3's flags with --torch, and its own without.
absl::Status CheckTorchFlags(const TorchArguments& torch, const Flags& client);

// Gives the exit status. `push` is given the recording's folder, and whether it is a window.
absl::StatusOr<int> ProfileTorch(
    const TorchArguments& torch, const ProfileArguments& options, const Invocation& invocation,
    const std::function<absl::Status(const std::string& folder, bool windowed)>& push);

}  // namespace purlin
