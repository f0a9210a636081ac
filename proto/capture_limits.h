// What the server, the agents and `purlin capture` must agree on about capture.proto.
#pragma once

#include <chrono>

namespace purlin {

// A job holds what it records in memory. By judgement, more steps than this add only risk.
inline constexpr int kMaxCaptureSteps = 100;

// An agent with running jobs calls the server at least this often.
inline constexpr std::chrono::seconds kCheckInPause(5);

// Agents are shown a request for this long, so one that nobody has taken by then never is. It spans
// three of their calls.
inline constexpr std::chrono::seconds kCaptureRequestLife = 3 * kCheckInPause;

// By then, the answer of an agent that saw the request at its last moment has arrived too.
inline constexpr std::chrono::seconds kFirstAnswerTime =
    kCaptureRequestLife + std::chrono::seconds(2);

// An agent that is at work on a request says so at each of its calls. This is a dozen of those.
inline constexpr std::chrono::seconds kLongestCaptureSilence = 12 * kCheckInPause;

}  // namespace purlin
