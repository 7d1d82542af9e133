// SPDX-License-Identifier: Apache-2.0
// Carries the end of a thread past a catch (...).
//
// glibc ends a thread that exits or is cancelled by unwinding its stack, and a catch (...) catches
// that too. libc++ aborts if it is rethrown. So there the unwinding is paused before the handler
// and resumed after it, with the calls that pthread_cleanup_push makes in C.
#pragma once

#include "shardmath/values/function_ref.hpp"

// In an older glibc, those calls would need -pthread.
#if defined(__cpp_exceptions) && defined(_LIBCPP_VERSION) && defined(__GLIBC__) && \
    __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234
#define SHARDMATH_DETAIL_PAUSES_THREAD_ENDING

#include <pthread.h>

// <pthread.h> declares these only where exceptions are off.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
void __pthread_register_cancel(__pthread_unwind_buf_t*) __cleanup_fct_attribute;
void __pthread_unregister_cancel(__pthread_unwind_buf_t*) __cleanup_fct_attribute;
void __pthread_unwind_next(__pthread_unwind_buf_t*) __cleanup_fct_attribute;
}
// NOLINTEND(bugprone-reserved-identifier)
#endif

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

#ifdef SHARDMATH_DETAIL_PAUSES_THREAD_ENDING

class ThreadEnding {
 public:
  ThreadEnding() = default;
  ThreadEnding(const ThreadEnding&) = delete;
  ThreadEnding& operator=(const ThreadEnding&) = delete;
  ~ThreadEnding() { __pthread_unregister_cancel(&landing_); }

  // Call it exactly once. If the thread ends in `call`, it returns with the frames of that unwound.
  SHARDMATH_DETAIL_NOINLINE void pause_during(FunctionRef<void()> call) {
    if (__sigsetjmp_cancel(landing_.__cancel_jmp_buf, 0) != 0) {
      is_paused_ = true;
      return;
    }
    __pthread_register_cancel(&landing_);
    call();
  }

  // Returns only if the thread is not ending.
  void resume() {
    if (is_paused_) __pthread_unwind_next(&landing_);
  }

 private:
  __pthread_unwind_buf_t landing_;
  bool is_paused_ = false;
};

#else

// The handler has to rethrow what is no C++ exception.
class ThreadEnding {
 public:
  void pause_during(FunctionRef<void()> call) { call(); }
  void resume() {}
};

#endif

}  // namespace detail
SHARDMATH_NAMESPACE_END
