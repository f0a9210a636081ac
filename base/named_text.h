// The contents of a small file with its name, as a client sends them with a query. A server never
// opens a client's path.
#pragma once

#include <string>

namespace purlin {

struct NamedText {
  std::string name;
  std::string contents;
};

}  // namespace purlin
