// Text that a command can hold.
#pragma once

#include <span>
#include <string>

namespace purlin {

// As a POSIX shell reads it back.
std::string ShellWord(const std::string& word);
std::string ShellLine(std::span<const std::string> words);

}  // namespace purlin
