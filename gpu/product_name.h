// GPU names, compared whatever their case and punctuation.
#pragma once

#include <string>
#include <string_view>

namespace purlin {

// "mi-300x" becomes "MI300X".
std::string LettersAndDigits(std::string_view name);

// Whether `product` has every word of `model`. "NVIDIA A100-SXM4-40GB" has the words NVIDIA, A100,
// SXM4 and 40GB.
bool ProductNames(std::string_view product, std::string_view model);

// The Instinct model in a product name, whether purlin knows it or not: "MI308X" in "AMD Instinct
// MI308X". Empty if there is none, or only a series such as "MI300".
std::string InstinctModelIn(std::string_view product);

}  // namespace purlin
