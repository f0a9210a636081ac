// UTF-8 text: mending it, and measuring it in terminal columns.
#pragma once

#include <string>
#include <string_view>

namespace purlin {

void AppendUtf8(char32_t code_point, std::string& out);

bool IsValidUtf8(std::string_view text);

// Writes each byte that is not UTF-8 as an escape such as \xE9, so distinct names stay distinct.
std::string ToValidUtf8(std::string_view text);

// Valid UTF-8 with control characters spelt out (\x1b), so that it cannot steer a terminal.
std::string Printable(std::string_view text);

// These take printable text. A wide East Asian character takes two columns.
size_t DisplayWidth(std::string_view text);
std::string_view FirstColumns(std::string_view text, size_t width);
std::string_view LastColumns(std::string_view text, size_t width);

}  // namespace purlin
