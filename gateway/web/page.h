// The web page: one HTML file, built from the sources beside this one, that a server serves or that
// holds a report of its own.
#pragma once

#include <string>
#include <vector>

#include "report/output.h"
#include "report/report.h"

namespace purlin {

struct LocalSource {
  std::string name;
  std::string selection;  // what the command line chose of it, as the query of a link
};

// For a server, or with `local_sources` for `analyze --gui`. A server that takes its users
// from a proxy gives `proxy_sign_out`, which is a URL or empty.
std::string ServedPage(const std::vector<LocalSource>& local_sources = {},
                       const std::string* proxy_sign_out = nullptr);
// The value of the Content-Security-Policy header that goes with it.
std::string PagePolicy();

// A file that needs nothing else. `sources` are names to show.
absl::Status RenderHtml(const Report& report, const std::string& command,
                        const std::vector<std::string>& sources, const Output::Sink& sink);

}  // namespace purlin
