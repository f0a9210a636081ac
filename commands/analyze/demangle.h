// Demangles C++ names from files that cannot be trusted. A mangled name refers back to its own
// parts, so a few hundred bytes can stand for gigabytes, and the demangler has no limit.
#pragma once

#include <string>

namespace purlin {

// `name` itself if it is not mangled, or would grow too long.
std::string Demangled(const std::string& name);

// Demangled, without namespaces, and with `level` - 1 levels of template arguments.
std::string KernelNameAtLevel(const std::string& name, int level);

}  // namespace purlin
