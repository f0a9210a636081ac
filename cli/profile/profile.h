// `purlin profile`: runs a program under rocprofv3, analyses the result, and pushes it.
#pragma once

#include "commands/invocation.h"

namespace purlin {

Command ProfileCommand();

}  // namespace purlin
