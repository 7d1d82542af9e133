// What kernels need from the compiler: regions of code for one instruction set, and inlining.
#pragma once

#if defined(__GNUC__) && !defined(__CUDACC__)
#define SHARDMATH_DETAIL_PRAGMA(text) _Pragma(#text)
#define SHARDMATH_DETAIL_UNROLL(count) SHARDMATH_DETAIL_PRAGMA(GCC unroll count)
#else
#define SHARDMATH_DETAIL_UNROLL(count)
#endif

// Without optimisation, inlining would only add up the functions' stack frames.
#if defined(__GNUC__) && !defined(__CUDACC__) && defined(__OPTIMIZE__)
#define SHARDMATH_DETAIL_ALWAYS_INLINE __attribute__((always_inline)) inline
#else
#define SHARDMATH_DETAIL_ALWAYS_INLINE inline
#endif

// Not on Windows, where GCC spills AVX registers to a stack that it has not aligned for them.
#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32) && !defined(__CUDACC__)
#define SHARDMATH_DETAIL_X86_KERNELS

// Functions between these two are compiled for `features`, whatever the compiler's flags.
#ifdef __clang__
#define SHARDMATH_DETAIL_TARGET_BEGIN(features) \
  SHARDMATH_DETAIL_PRAGMA(                      \
      clang attribute push(__attribute__((target(features))), apply_to = function))
#define SHARDMATH_DETAIL_TARGET_END _Pragma("clang attribute pop")
#else
#define SHARDMATH_DETAIL_TARGET_BEGIN(features) \
  _Pragma("GCC push_options") SHARDMATH_DETAIL_PRAGMA(GCC target(features))
#define SHARDMATH_DETAIL_TARGET_END _Pragma("GCC pop_options")
#endif

#endif
