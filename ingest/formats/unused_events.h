// Recognises, without parsing them, the events of a PyTorch trace that purlin does not keep: the
// flows, and the Python frames that are no candidates (pytorch_frames.h). With with_stack=True,
// they are half of a trace's bytes and more.
//
// It knows only the order in which Kineto writes their members, and only plain values. Every other
// event goes to the parser, so the result of reading never depends on this.
#pragma once

#include <cstddef>
#include <string_view>

namespace purlin {

// The length of the event that `text` starts with, if it is valid JSON and unused. Otherwise 0.
size_t LengthOfUnusedEvent(std::string_view text);

}  // namespace purlin
