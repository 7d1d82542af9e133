// SPDX-License-Identifier: Apache-2.0
// What kernels need from the compiler: regions of code for one instruction set, and inlining.
//
// The host's pass over a .cu file gets the same kernels as any other file, since the linker keeps
// only one definition of each name. Only the device's pass, which emits none, leaves them out.
#pragma once

#define SHARDMATH_DETAIL_PRAGMA(text) _Pragma(#text)

// nvcc hands this pragma on to the host's compiler, but warns that it does not know it.
#if !defined(__GNUC__) || defined(__CUDA_ARCH__)
#define SHARDMATH_DETAIL_UNROLL(count)
#elif defined(__NVCC_DIAG_PRAGMA_SUPPORT__)
#define SHARDMATH_DETAIL_UNROLL(count)                           \
  _Pragma("nv_diagnostic push") _Pragma("nv_diag_suppress 1675") \
      SHARDMATH_DETAIL_PRAGMA(GCC unroll count) _Pragma("nv_diagnostic pop")
#else
#define SHARDMATH_DETAIL_UNROLL(count) SHARDMATH_DETAIL_PRAGMA(GCC unroll count)
#endif

// Without optimisation, inlining would only add up the functions' stack frames.
#if defined(__GNUC__) && !defined(__CUDA_ARCH__) && defined(__OPTIMIZE__)
#define SHARDMATH_DETAIL_ALWAYS_INLINE __attribute__((always_inline)) inline
#else
#define SHARDMATH_DETAIL_ALWAYS_INLINE inline
#endif

// Not on Windows, where GCC spills AVX registers to a stack that it has not aligned for them.
#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32) && !defined(__CUDA_ARCH__)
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
