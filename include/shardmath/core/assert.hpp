// SPDX-License-Identifier: Apache-2.0
// How the library stops at a mistake in the calling code, such as reading a failed Result. Input
// never leads here.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "shardmath/core/config.hpp"

SHARDMATH_NAMESPACE_BEGIN

// A condition of SHARDMATH_ASSERT that is false, and says why.
struct FailedCondition {
  const char* message;

  constexpr operator bool() const { return false; }
};

// What is known of a condition that failed: for a Result that was read, its error's message. For
// any other condition it is empty.
constexpr const char* assertion_message(FailedCondition condition) { return condition.message; }
SHARDMATH_HOST_DEVICE constexpr const char* assertion_message(bool /*condition*/) { return ""; }

namespace detail {

[[noreturn]] SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE inline void fail_assertion(
    const char* condition, const char* message) {
  std::fprintf(stderr, "shardmath: failed: %s%s%s\n", condition, *message != 0 ? ": " : "",
               message);
  std::abort();
}

}  // namespace detail
SHARDMATH_NAMESPACE_END

// By default it prints the condition and its message, and aborts. Define it to use your own
// assertion, which can quote shardmath::assertion_message(condition). Define the same one in every
// file.
#ifndef SHARDMATH_ASSERT
#ifdef __CUDA_ARCH__
#define SHARDMATH_ASSERT(condition) ((condition) ? void() : __trap())
#else
#define SHARDMATH_ASSERT(condition)                              \
  ((condition) ? void()                                          \
               : ::shardmath::detail::fail_assertion(#condition, \
                                                     ::shardmath::assertion_message(condition)))
#endif
#endif

// What one part of the library relies on from another. Checked in debug builds: those with neither
// NDEBUG nor optimisation, and those that define SHARDMATH_DETAIL_DEBUG, as our fuzzers do.
#if defined(SHARDMATH_DETAIL_DEBUG) || (!defined(NDEBUG) && !defined(__OPTIMIZE__))
#define SHARDMATH_DETAIL_DEBUG_ASSERT(condition) SHARDMATH_ASSERT(condition)
#else
#define SHARDMATH_DETAIL_DEBUG_ASSERT(condition) static_cast<void>(sizeof(condition))
#endif
