// The HTTP routes (docs/service.md), for a server and for `analyze --gui` alike.
#pragma once

#include <functional>
#include <string>

#include "gateway/http/proxy_sign_in.h"
#include "gateway/http/server.h"
#include "proto/server_api.h"
#include "report/report.h"

namespace purlin {

struct Site {
  // Each of these checks the credentials.
  std::function<absl::StatusOr<Report>(const Credentials&, const Query&)> answer;
  std::function<absl::StatusOr<std::string>(const Credentials&)> metrics;  // optional
  Admit admit;  // for the routes that change something; optional

  std::function<absl::Status()> ready = absl::OkStatus;
  CallObserver observe = [](std::string_view, const absl::Status&, double) {};
  std::string page;
  std::string page_policy;
  std::string path_prefix;  // "/purlin", for a proxy that does not strip it
  ProxyOptions proxy;
};

HttpHandler RoutesOf(Site site);

}  // namespace purlin
