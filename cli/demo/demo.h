// The whole path on synthetic jobs: files, push, merge, store, roofline and comparison.
#pragma once

#include "cli/invocation.h"

namespace purlin {

Command DemoCommand();

}  // namespace purlin
