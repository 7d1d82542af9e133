// SPDX-License-Identifier: Apache-2.0
// The NEON kernels, which every AArch64 processor can run. They use no streaming stores. They
// use the compilers' vector types, because nvcc cannot read every compiler's <arm_neon.h>.
#pragma once

#include "shardmath/detail/kernels/move/kernels.hpp"

#if defined(__AARCH64EL__) && defined(__ARM_NEON) && !defined(__CUDA_ARCH__)
#define SHARDMATH_DETAIL_NEON_KERNELS

#include <cstring>
#include <utility>

#include "shardmath/detail/kernels/move/portable.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::neon {

using Words = std::uint64_t __attribute__((vector_size(16)));
using Lanes = std::uint8_t __attribute__((vector_size(16)));
using LaneBytes = Lanes;
using Pairs = std::uint16_t __attribute__((vector_size(16)));
using Quads = std::uint32_t __attribute__((vector_size(16)));
inline constexpr std::int64_t kLaneCount = 1;

using portable::move;

inline Lanes load_register(const std::byte* source) {
  Lanes lanes;
  std::memcpy(&lanes, source, sizeof lanes);
  return lanes;
}
inline void store_register(std::byte* target, Lanes lanes) {
  std::memcpy(target, &lanes, sizeof lanes);
}

inline Lanes load_lanes(const std::byte* first, const std::byte* /*last*/) {
  return load_register(first);
}
inline void store_lane(std::byte* target, Lanes lanes, std::int64_t /*index*/) {
  store_register(target, lanes);
}

#include "shardmath/detail/kernels/move/pick.inc"

inline Lanes join_pairs(Pairs a, Pairs b) {
  return pick<0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30>(Lanes(a | a >> 4),
                                                                         Lanes(b | b >> 4));
}

inline Lanes deal_halves(Lanes lanes) { return lanes; }
inline Lanes pair_lanes(Lanes a, Lanes /*b*/, std::int64_t /*index*/) { return a; }

template <std::size_t CellBytes>
inline Lanes zip_low(Lanes a, Lanes b) {
  if constexpr (CellBytes == 1)
    return pick<0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23>(a, b);
  if constexpr (CellBytes == 2) return Lanes(pick<0, 8, 1, 9, 2, 10, 3, 11>(Pairs(a), Pairs(b)));
  if constexpr (CellBytes == 4) return Lanes(pick<0, 4, 1, 5>(Quads(a), Quads(b)));
  return Lanes(pick<0, 2>(Words(a), Words(b)));
}

template <std::size_t CellBytes>
inline Lanes zip_high(Lanes a, Lanes b) {
  if constexpr (CellBytes == 1)
    return pick<8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31>(a, b);
  if constexpr (CellBytes == 2) return Lanes(pick<4, 12, 5, 13, 6, 14, 7, 15>(Pairs(a), Pairs(b)));
  if constexpr (CellBytes == 4) return Lanes(pick<2, 6, 3, 7>(Quads(a), Quads(b)));
  return Lanes(pick<1, 3>(Words(a), Words(b)));
}

#include "shardmath/detail/kernels/move/bits.inc"
#include "shardmath/detail/kernels/move/moves.inc"
#include "shardmath/detail/kernels/move/nibbles.inc"
#include "shardmath/detail/kernels/move/transpose.inc"

inline constexpr Kernels kKernels = {InstructionSet::kNeon, unknown_processor, find_move,
                                     move_long_runs<true>,  find_overrun,      move_bits,
                                     unpack_nibbles,        pack_nibbles,      nullptr,
                                     &kTransposes};

inline constexpr FurtherKernels kFurtherKernels = {nullptr, nullptr, kNibbleTransposes};

}  // namespace detail::neon
SHARDMATH_NAMESPACE_END

#endif
