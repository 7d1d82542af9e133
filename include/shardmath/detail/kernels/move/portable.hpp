// SPDX-License-Identifier: Apache-2.0
// The kernels in standard C++, for any processor and compiler.
#pragma once

#include <cstring>

#include "shardmath/detail/kernels/move/kernels.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::portable {

using Words = std::uint64_t;

template <std::int64_t Bytes>
inline void move(std::byte* target, const std::byte* source) {
  std::memcpy(target, source, Bytes);
}

// Runs under 32 bytes gain nothing from wider registers, so every set takes these.
inline Kernel find_short_move(std::int64_t run_bytes);
inline Kernel find_short_overrun(std::int64_t run_bytes);

#include "shardmath/detail/kernels/move/bits.inc"
#include "shardmath/detail/kernels/move/moves.inc"

inline Kernel find_short_move(std::int64_t run_bytes) {
  if (run_bytes > 16) return move_runs<16, 16>;
  if (run_bytes == 16) return move_runs<16, 0>;
  if (run_bytes > 8) return move_runs<8, 8>;
  if (run_bytes == 8) return move_runs<8, 0>;
  if (run_bytes > 4) return move_runs<4, 4>;
  if (run_bytes == 4) return move_runs<4, 0>;
  if (run_bytes == 3) return move_runs<2, 1>;
  return run_bytes == 2 ? move_runs<2, 0> : move_runs<1, 0>;
}

inline Kernel find_short_overrun(std::int64_t run_bytes) {
  return run_bytes > 8 ? overrun<16> : run_bytes > 4 ? overrun<8> : overrun<4>;
}

inline constexpr Kernels kKernels = {InstructionSet::kPortable,
                                     unknown_processor,
                                     find_move,
                                     find_overrun,
                                     move_bits,
                                     nullptr,
                                     nullptr,
                                     nullptr,
                                     nullptr};

}  // namespace detail::portable
SHARDMATH_NAMESPACE_END
