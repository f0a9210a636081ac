// Chooses between NAME and NAME.gz. Either may be partial, as when gzip or gunzip was interrupted.
#pragma once

#include "ingest/find_files.h"

namespace purlin {

// Whether the file is the one of such a pair to pass over: the shorter, or the packed one of two
// equals. A packing that cannot be read always gives way.
absl::StatusOr<bool> IsLesserTwin(const FoundFiles& found, const InputFile& file);

}  // namespace purlin
