#pragma once

/// Compiles a function, and all that it calls, for the baseline and for processors with AVX2. Its
/// order of operations is fixed, so both give the same bits. The sanitizers start too late for the
/// choice between them.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)
#define GRADRIG_CLONED [[gnu::target_clones("arch=x86-64-v3", "default"), gnu::flatten]]
#else
#define GRADRIG_CLONED
#endif
