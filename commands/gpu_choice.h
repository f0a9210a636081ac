// The GPU that a command's flags name. Each command binds the members to its own flags.
#pragma once

#include <optional>
#include <string>

#include "base/named_text.h"
#include "base/status.h"
#include "gpu/device.h"
#include "proto/query.h"

namespace purlin {

struct GpuChoice {
  std::optional<NamedText> file;
  std::optional<std::string> model;
};

// The GPU of the file, else the model, else the --arch among `flags`. Empty if none is given.
absl::StatusOr<std::optional<Device>> ChosenDevice(const GpuChoice& choice, const Flags& flags);

}  // namespace purlin
