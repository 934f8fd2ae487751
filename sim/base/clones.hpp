#pragma once

/// Compiles a function, and all that it calls, both for the baseline and for AVX2. The order of
/// operations is fixed, so both give the same bits. Off under the sanitizers, which initialise
/// after the version is chosen.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)
#define GRADRIG_CLONED [[gnu::target_clones("arch=x86-64-v3", "default"), gnu::flatten]]
#else
#define GRADRIG_CLONED
#endif
