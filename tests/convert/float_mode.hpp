// SPDX-License-Identifier: Apache-2.0
// A floating-point mode that is as far from the default as this processor allows.
#pragma once

#include <cfenv>
#include <cstdint>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace convert_test {

// Sets a rounding mode. On x86 and AArch64 it flushes subnormal inputs and results to zero, and on
// x86 every exception raises SIGFPE.
class HostileFloatMode {
 public:
  explicit HostileFloatMode(int rounding) {
    std::fegetenv(&saved_);
    std::fesetround(rounding);
#if defined(__SSE2__)
    constexpr unsigned kFlushToZero = 0x8040;
    constexpr unsigned kExceptionMasks = 0x1f80;
    _mm_setcsr((_mm_getcsr() | kFlushToZero) & ~kExceptionMasks);
#elif defined(__aarch64__) && defined(__GNUC__)
    std::uint64_t control = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | 1U << 24));
#endif
  }
  ~HostileFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

}  // namespace convert_test
