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

// Goes through the target in order. `inner` goes down the rows, and `outer` across the columns.
template <std::int64_t Head, std::int64_t Tail>
inline void join_runs(const Matrix& matrix, Address source, Address target,
                      const Address* columns) {
  const std::int64_t run_bytes = Tail > 0 ? matrix.run_bytes : Head;
  const Loop rows = matrix.inner;
  const Address* const end = columns + matrix.outer.count;
  for (std::int64_t row = 0; row < rows.count; ++row) {
    std::byte* to = byte_at(target);
    const Address* column = columns;
    // A loop around one short move runs only as fast as its place in the code lets it be fetched.
    for (; Head + Tail <= kLaneBytes && end - column >= 4; column += 4) {
      SHARDMATH_DETAIL_UNROLL(4)
      for (int i = 0; i < 4; ++i, to += run_bytes)
        move_run<Head, Tail>(to, byte_at(source + column[i]), run_bytes);
    }
    for (; column != end; ++column, to += run_bytes) {
      move_run<Head, Tail>(to, byte_at(source + *column), run_bytes);
    }
    source = offset_by(source, rows.source_stride);
    target = offset_by(target, rows.target_stride);
  }
}

// For runs of over 8 bytes; null for those that gain nothing. Every set takes these, since wider
// moves would mostly cross lines.
inline Kernel find_join(std::int64_t run_bytes) {
  if (run_bytes > 128) return nullptr;
  if (run_bytes > 64) return join_runs<64, 64>;
  if (run_bytes == 64) return join_runs<64, 0>;
  if (run_bytes > 48) return join_runs<32, 32>;
  if (run_bytes > 32) return join_runs<32, 16>;
  if (run_bytes == 32) return join_runs<32, 0>;
  if (run_bytes > 16) return join_runs<16, 16>;
  return run_bytes == 16 ? join_runs<16, 0> : join_runs<8, 8>;
}

inline constexpr Kernels kKernels = {InstructionSet::kPortable,
                                     unknown_processor,
                                     find_move,
                                     move_long_runs<true>,
                                     find_overrun,
                                     move_bits,
                                     nullptr,
                                     nullptr,
                                     nullptr,
                                     nullptr};

}  // namespace detail::portable
SHARDMATH_NAMESPACE_END
