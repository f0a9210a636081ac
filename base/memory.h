#pragma once

#include <malloc.h>

namespace purlin {

// Gives the allocator's free pages back to the system.
inline void ReturnFreedMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

// For a command that frees and takes buffers of a few megabytes again and again. Getting their
// pages anew from the system would be a tenth of its time.
inline void KeepSomeFreedMemory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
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
