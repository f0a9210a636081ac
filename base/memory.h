#pragma once

#include <malloc.h>

namespace purlin {

// Gives the allocator's free pages back to the system.
inline void ReturnFreedMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace purlin
