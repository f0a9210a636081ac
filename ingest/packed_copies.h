// Chooses between NAME and NAME.gz. Either may be partial, as when gzip or gunzip was interrupted.
#pragma once

#include "ingest/find_files.h"

namespace purlin {

// Whether this file of such a pair is to be passed over: it holds less than the other, or as much
// and is the compressed one. A file whose compression cannot be read is always passed over.
absl::StatusOr<bool> IsRedundantCopy(const FoundFiles& found, const InputFile& file);

}  // namespace purlin
