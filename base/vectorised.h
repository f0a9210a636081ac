// Compiles a function once for each generation of x86-64, so that its loops use the widest vectors
// that the processor has. Only for loops whose results do not depend on that width.
#pragma once

#if defined(__x86_64__) && defined(__GNUC__) && !defined(__clang__) && \
    !defined(__SANITIZE_ADDRESS__)
#define PURLIN_VECTORISED \
  [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), gnu::flatten]]
#else
#define PURLIN_VECTORISED
#endif
