// One end's settings for TLS, as PEM text.
#pragma once

#include <string>

namespace purlin {

struct Tls {
  bool enabled = false;
  std::string authority;  // that vouches for the server; empty for those of the system
  // This end's own. A client needs them only where the server asks.
  std::string certificate;
  std::string key;
};

}  // namespace purlin
