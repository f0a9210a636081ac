// `purlin profile`: runs a program under rocprofv3, analyses the result, and pushes it.
#pragma once

#include "cli/invocation.h"

namespace purlin {

Command ProfileCommand();

}  // namespace purlin
