// The routes that change something (docs/service.md). They take only POST.
#pragma once

#include <string>
#include <string_view>

#include "gateway/http/parameters.h"
#include "proto/server_api.h"

namespace purlin {

struct ChangingRoute {
  std::string_view name;
  // Gives a JSON object. `api` checks the caller's rights.
  absl::StatusOr<std::string> (*run)(ServerApi& api, Parameters parameters);
};

// Null if there is none.
const ChangingRoute* FindChangingRoute(std::string_view name);

}  // namespace purlin
