// The log of a server or agent, on standard error.
#pragma once

#include <string>

namespace purlin {

// With the time. Control characters are spelt out, so that a name cannot forge a line.
void Log(const std::string& message);

}  // namespace purlin
