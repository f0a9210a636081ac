// Demangles C++ names from files that cannot be trusted. A mangled name refers back to its own
// parts, so a few hundred bytes can stand for gigabytes, and the demangler has no limit.
#pragma once

#include <string>

namespace purlin {

// `name` itself if it is not mangled, or would grow too long.
std::string Demangled(const std::string& name);

}  // namespace purlin
