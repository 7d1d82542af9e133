// SPDX-License-Identifier: Apache-2.0
// Memory on the stack whose size is known only at run time.
#pragma once

#include <cstddef>

#include "shardmath/values/function_ref.hpp"

#ifdef _MSC_VER
#include <malloc.h>
#define SHARDMATH_DETAIL_ALLOCA _alloca
#else
#define SHARDMATH_DETAIL_ALLOCA __builtin_alloca
#endif

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Touches the stack page by page, so that a larger frame cannot then jump over its guard page.
SHARDMATH_DETAIL_NOINLINE inline void touch_stack(std::size_t size_bytes) {
  volatile char frame[2048];
  frame[0] = 0;
  if (size_bytes > sizeof(frame)) touch_stack(size_bytes - sizeof(frame));
  frame[sizeof(frame) - 1] = frame[0];
}

SHARDMATH_DETAIL_NOINLINE inline void on_touched_stack(std::size_t size_bytes,
                                                       FunctionRef<void(void*)> use) {
  use(SHARDMATH_DETAIL_ALLOCA(size_bytes));
}

// Calls use(memory). The memory is aligned for any plain type, and is not initialised.
inline void on_stack(std::size_t size_bytes, FunctionRef<void(void*)> use) {
  constexpr std::size_t kFrameBytes = 1024;
  if (size_bytes > 2 * kFrameBytes) touch_stack(size_bytes + kFrameBytes);
  on_touched_stack(size_bytes, use);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
