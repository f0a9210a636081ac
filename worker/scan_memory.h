// How much memory a scan of stored jobs will take, as far as their records tell.
#pragma once

#include <span>

#include "base/admission.h"
#include "store/bundles.h"

namespace purlin {

// With `one_rank`, it reads one rank of each job.
MemoryNeed MemoryForScan(std::span<const ResolvedSource> sources, bool one_rank);

}  // namespace purlin
