// SPDX-License-Identifier: Apache-2.0
// Names the instructions that this unit's flags allow, as in isa_avx2_bmi2.
//
// The linker keeps one copy of each inline function, and a copy from a unit built with -mavx2
// would otherwise be run on behalf of units that were not. With this name in every symbol, each
// unit runs only code that was compiled with flags like its own.
//
// Flags up to x86-64-v2, such as -march=nocona or -msse4.2, all give isa_base and mix freely. The
// program as a whole then needs a processor that has what the highest of them allows.
//
// No type of ours, not even a Layout or a plan, is an argument between units whose names differ:
// its members and its destructor are inline code too. The linker, or for a shared library the
// loader, then reports a symbol with isa_ in it:
//   undefined reference to `f(shardmath::v2_0_0::isa_avx2_bmi2::Layout const&)'
//   undefined symbol: _Z1fRKN9shardmath6v2_0_013isa_avx2_bmi26LayoutE
// Build both units with like flags, or use the compiled mode, in which one file holds our code.
#pragma once

// The newest vector extension. A processor that has one has those below it that compilers use.
#if defined(__AVX10_2__)
#define SHARDMATH_DETAIL_VECTOR_ISA avx10_2
#elif defined(__AVX512FP16__)
#define SHARDMATH_DETAIL_VECTOR_ISA avx512fp16
#elif defined(__AVX512VBMI2__)
#define SHARDMATH_DETAIL_VECTOR_ISA avx512vbmi2
#elif defined(__AVX512VBMI__)
#define SHARDMATH_DETAIL_VECTOR_ISA avx512vbmi
#elif defined(__AVX512BW__) || defined(__AVX512DQ__) || defined(__AVX512VL__)
#define SHARDMATH_DETAIL_VECTOR_ISA avx512bw
#elif defined(__AVX512F__)
#define SHARDMATH_DETAIL_VECTOR_ISA avx512f
#elif defined(__AVX2__)
#define SHARDMATH_DETAIL_VECTOR_ISA avx2
#elif defined(__AVX__)
#define SHARDMATH_DETAIL_VECTOR_ISA avx
#elif defined(__SSE2__) && defined(__i386__)
#define SHARDMATH_DETAIL_VECTOR_ISA sse2
#elif defined(__ARM_FEATURE_SVE2)
#define SHARDMATH_DETAIL_VECTOR_ISA sve2
#elif defined(__ARM_FEATURE_SVE)
#define SHARDMATH_DETAIL_VECTOR_ISA sve
#else
#define SHARDMATH_DETAIL_VECTOR_ISA base
#endif

// The newest of the extensions that no vector extension implies.
#if defined(__APX_F__)
#define SHARDMATH_DETAIL_OTHER_ISA _apx
#elif defined(__GFNI__)
#define SHARDMATH_DETAIL_OTHER_ISA _gfni
#elif defined(__XOP__) || defined(__TBM__)
#define SHARDMATH_DETAIL_OTHER_ISA _xop
#elif defined(__SSE4A__)
#define SHARDMATH_DETAIL_OTHER_ISA _sse4a
#elif defined(__BMI2__)
#define SHARDMATH_DETAIL_OTHER_ISA _bmi2
#elif defined(__BMI__) || defined(__LZCNT__)
#define SHARDMATH_DETAIL_OTHER_ISA _bmi
#elif defined(__MOVBE__)
#define SHARDMATH_DETAIL_OTHER_ISA _movbe
#elif defined(__ARM_FEATURE_ATOMICS)
#define SHARDMATH_DETAIL_OTHER_ISA _lse
#else
#define SHARDMATH_DETAIL_OTHER_ISA
#endif

#define SHARDMATH_DETAIL_PASTE_ISA(vector, other) isa_##vector##other
#define SHARDMATH_DETAIL_ISA_NAME(vector, other) SHARDMATH_DETAIL_PASTE_ISA(vector, other)

// Define it, to one name everywhere, to pass our types between units with different flags. That
// turns the protection off, so link the units with the lowest flags first.
#if defined(SHARDMATH_COMPILED) && !defined(SHARDMATH_ISA_NAMESPACE)
#define SHARDMATH_ISA_NAMESPACE compiled
#elif !defined(SHARDMATH_ISA_NAMESPACE)
#define SHARDMATH_ISA_NAMESPACE \
  SHARDMATH_DETAIL_ISA_NAME(SHARDMATH_DETAIL_VECTOR_ISA, SHARDMATH_DETAIL_OTHER_ISA)
#endif
