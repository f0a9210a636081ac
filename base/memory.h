#pragma once

#include <malloc.h>

namespace purlin {

// Gives the allocator's free pages back to the system.
inline void ReturnFreedMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

enum class ProcessKind {
  // It frees and takes buffers of a few megabytes again and again. Getting their pages anew from
  // the system would be a tenth of its time.
  kCommand,
  // By default glibc lets each thread keep tens of megabytes once it has freed one large block,
  // which adds up over a service's threads.
  kService,
};

// Sets how much freed memory the allocator keeps.
inline void TuneAllocator([[maybe_unused]] ProcessKind kind) {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, kind == ProcessKind::kCommand ? 4 << 20 : 1 << 20);
  mallopt(M_TRIM_THRESHOLD, kind == ProcessKind::kCommand ? 32 << 20 : 2 << 20);
#endif
}

}  // namespace purlin
