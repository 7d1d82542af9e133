// SPDX-License-Identifier: Apache-2.0
// Turns off the floating-point traps of x86's vector unit.
#pragma once

#include <cstdint>

#include "shardmath/core/config.hpp"
#include "shardmath/detail/kernels/move/target.hpp"

#ifdef SHARDMATH_DETAIL_X86_KERNELS

SHARDMATH_NAMESPACE_BEGIN
namespace detail::converting {

// Writing the control register is slow, so it is left alone if no trap is on, as is usual.
class TrapsOff {
 public:
  TrapsOff() {
    __asm__ volatile("stmxcsr %0" : "=m"(callers_control_));
    if (has_traps()) set_control(callers_control_ | kExceptionMasks);
  }
  TrapsOff(const TrapsOff&) = delete;
  TrapsOff& operator=(const TrapsOff&) = delete;
  ~TrapsOff() {
    if (has_traps()) set_control(callers_control_);
  }

 private:
  static constexpr std::uint32_t kExceptionMasks = 0x1f80;

  // The clobber keeps a kernel's loads and stores, and so its arithmetic, between the two calls.
  static void set_control(std::uint32_t control) {
    __asm__ volatile("ldmxcsr %0" : : "m"(control) : "memory");
  }

  bool has_traps() const { return (callers_control_ & kExceptionMasks) != kExceptionMasks; }

  std::uint32_t callers_control_ = 0;
};

}  // namespace detail::converting
SHARDMATH_NAMESPACE_END

#endif
