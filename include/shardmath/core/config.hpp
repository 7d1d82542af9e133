// SPDX-License-Identifier: Apache-2.0
// Version, namespace and portability macros. Every other header includes this one.
#pragma once

#ifdef SHARDMATH_VERSION_MAJOR
#error "This file includes two copies of shardmath. A program may hold several, a file only one."
#endif

#include "shardmath/core/isa_namespace.hpp"

#define SHARDMATH_VERSION_MAJOR 2
#define SHARDMATH_VERSION_MINOR 0
#define SHARDMATH_VERSION_PATCH 0

// The inline namespace that holds every symbol. Define it to give a vendored copy its own.
#ifndef SHARDMATH_ABI_NAMESPACE
#define SHARDMATH_ABI_NAMESPACE v2_0_0
#endif

// Declarations of our types, forward ones included, go between these two.
#define SHARDMATH_NAMESPACE_BEGIN            \
  namespace shardmath {                      \
  inline namespace SHARDMATH_ABI_NAMESPACE { \
  inline namespace SHARDMATH_ISA_NAMESPACE {
#define SHARDMATH_NAMESPACE_END \
  }                             \
  }                             \
  }

// The two modes. By default each file that includes a header compiles what it calls. With
// SHARDMATH_COMPILED, only the file that includes <shardmath/implementation.hpp> sees definitions.
#if !defined(SHARDMATH_COMPILED) || defined(SHARDMATH_DETAIL_IMPLEMENTATION)
#define SHARDMATH_DETAIL_WITH_DEFINITIONS
#endif

// Marks the definition, under detail/, of a function that a public header declares. GCC must not
// look into it from the caller's side: where it starts with a call that is COLD, the rest of the
// caller would be optimised for size too.
#ifdef SHARDMATH_DETAIL_IMPLEMENTATION
#define SHARDMATH_DETAIL_API
#elif defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#define SHARDMATH_DETAIL_API __attribute__((noipa)) inline
#else
#define SHARDMATH_DETAIL_API inline
#endif

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define SHARDMATH_DETAIL_HAS_EXCEPTIONS 1
#else
#define SHARDMATH_DETAIL_HAS_EXCEPTIONS 0
#endif

// Marks the functions that CUDA and HIP device code may call.
#if defined(__CUDACC__) || defined(__HIPCC__)
#define SHARDMATH_HOST_DEVICE __host__ __device__
#else
#define SHARDMATH_HOST_DEVICE
#endif

// COLD marks error paths and the set-up of large copies, which the compiler then keeps small and
// out of line. NOINLINE marks functions with many callers, whose copies would cost compile time and
// gain no speed.
#if defined(__GNUC__)
#define SHARDMATH_DETAIL_COLD __attribute__((cold))
#define SHARDMATH_DETAIL_NOINLINE __attribute__((noinline))
#else
#define SHARDMATH_DETAIL_COLD
#define SHARDMATH_DETAIL_NOINLINE
#endif

// Marks a parameter, or the object, that a result points into. Clang then warns of a view that
// outlives a temporary.
#if defined(__clang__) && !defined(__CUDACC__)
#define SHARDMATH_DETAIL_BORROWED [[clang::lifetimebound]]
#else
#define SHARDMATH_DETAIL_BORROWED
#endif

// The usual copies, moves and destructor, for a class that owns several blocks of memory.
// NOLINTBEGIN(bugprone-macro-parentheses): Class is a type
#define SHARDMATH_DETAIL_OUT_OF_LINE_COPIES(Class)                        \
  SHARDMATH_DETAIL_NOINLINE Class(const Class&) = default;                \
  SHARDMATH_DETAIL_NOINLINE Class(Class&&) noexcept = default;            \
  SHARDMATH_DETAIL_NOINLINE Class& operator=(const Class&) = default;     \
  SHARDMATH_DETAIL_NOINLINE Class& operator=(Class&&) noexcept = default; \
  SHARDMATH_DETAIL_NOINLINE ~Class() = default
// NOLINTEND(bugprone-macro-parentheses)
