// The commands that run a server, or change what it holds.
#pragma once

#include "commands/invocation.h"

namespace purlin {

Command PushCommand();
Command CaptureCommand();
Command JobsCommand();
Command BundleCommand();
Command ServeCommand();
Command TokenCommand();
Command QuotaCommand();
Command BackupCommand();
Command RestoreCommand();

}  // namespace purlin
