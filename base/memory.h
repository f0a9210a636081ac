#pragma once

#include <malloc.h>

namespace purlin {

// Gives the allocator's free pages back to the system.
inline void ReturnFreedMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

// By default glibc lets each thread keep tens of megabytes once it has freed one large block, which
// adds up over a server's threads.
inline void KeepLittleFreedMemory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 2 << 20);
#endif
}

}  // namespace purlin
