// The NEON kernels, which every AArch64 processor can run. They use no streaming stores.
#pragma once

#include "shardmath/copy/kernels/kernels.hpp"

#if defined(__AARCH64EL__) && defined(__ARM_NEON) && !defined(__CUDACC__)
#define SHARDMATH_DETAIL_NEON_KERNELS

#include <arm_neon.h>

#include <cstring>

#include "shardmath/copy/kernels/portable.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::neon {

using Words = std::uint64_t __attribute__((vector_size(16)));
using Lanes = uint8x16_t;
using Pairs = std::uint16_t __attribute__((vector_size(16)));
inline constexpr std::int64_t kLaneCount = 1;

using portable::move;

inline Lanes load_lanes(const std::byte* first, const std::byte* /*last*/) {
  return vld1q_u8(reinterpret_cast<const std::uint8_t*>(first));
}

inline void store_lane(std::byte* target, Lanes lanes, std::int64_t /*index*/) {
  vst1q_u8(reinterpret_cast<std::uint8_t*>(target), lanes);
}

inline Lanes load_register(const std::byte* source) { return load_lanes(source, source); }
inline void store_register(std::byte* target, Lanes lanes) { store_lane(target, lanes, 0); }
inline Lanes low_bytes(Pairs a, Pairs b) { return vuzp1q_u8(Lanes(a), Lanes(b)); }

template <std::size_t CellBytes>
inline Lanes zip_low(Lanes a, Lanes b) {
  if constexpr (CellBytes == 1) return vzip1q_u8(a, b);
  if constexpr (CellBytes == 2) return Lanes(vzip1q_u16(uint16x8_t(a), uint16x8_t(b)));
  if constexpr (CellBytes == 4) return Lanes(vzip1q_u32(uint32x4_t(a), uint32x4_t(b)));
  return Lanes(vzip1q_u64(uint64x2_t(a), uint64x2_t(b)));
}

template <std::size_t CellBytes>
inline Lanes zip_high(Lanes a, Lanes b) {
  if constexpr (CellBytes == 1) return vzip2q_u8(a, b);
  if constexpr (CellBytes == 2) return Lanes(vzip2q_u16(uint16x8_t(a), uint16x8_t(b)));
  if constexpr (CellBytes == 4) return Lanes(vzip2q_u32(uint32x4_t(a), uint32x4_t(b)));
  return Lanes(vzip2q_u64(uint64x2_t(a), uint64x2_t(b)));
}

#include "shardmath/copy/kernels/bits.inc"
#include "shardmath/copy/kernels/moves.inc"
#include "shardmath/copy/kernels/nibbles.inc"
#include "shardmath/copy/kernels/weave.inc"

inline constexpr Kernels kKernels = {InstructionSet::kNeon, unknown_processor, find_move,
                                     find_overrun,          move_bits,         unpack_nibbles,
                                     pack_nibbles,          nullptr,           &kWeaves};

}  // namespace detail::neon
SHARDMATH_NAMESPACE_END

#endif
