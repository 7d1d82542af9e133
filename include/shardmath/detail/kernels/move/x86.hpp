// SPDX-License-Identifier: Apache-2.0
// The AVX2 kernels. They are compiled for that set whatever the compiler's flags, and called only
// where the processor has it. They use the compilers' vector types and builtins,
// because <immintrin.h> takes longer to read than the kernels take to compile.
#pragma once

#include "shardmath/detail/kernels/move/portable.hpp"

#ifdef SHARDMATH_DETAIL_X86_KERNELS

#include <cstring>
#include <utility>

#include "shardmath/detail/kernels/move/x86_processor.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_TARGET_BEGIN("avx2")
namespace detail::avx2 {

using Words = std::uint64_t __attribute__((vector_size(32)));
using Lane = long long __attribute__((vector_size(16)));
using Lanes = long long __attribute__((vector_size(32)));
using LaneBytes = char __attribute__((vector_size(32)));
using Pairs = std::uint16_t __attribute__((vector_size(32)));
inline constexpr std::int64_t kLaneCount = 2;

// For loads and stores at any address.
template <class Register>
struct __attribute__((packed, may_alias)) Unaligned {
  Register value;
};

template <class Register>
inline Register load(const void* source) {
  return static_cast<const Unaligned<Register>*>(source)->value;
}

template <class Register>
inline void store(void* target, Register value) {
  static_cast<Unaligned<Register>*>(target)->value = value;
}

#include "shardmath/detail/kernels/move/pick.inc"

#ifdef __clang__
inline Lanes join(Lane low, Lane high) { return __builtin_shufflevector(low, high, 0, 1, 2, 3); }
template <int Index>
inline Lane lane_of(Lanes lanes) {
  return __builtin_shufflevector(lanes, lanes, 2 * Index, 2 * Index + 1);
}
inline void store_streaming(Lane* target, Lane lane) { __builtin_nontemporal_store(lane, target); }
inline void store_streaming(Lanes* target, Lanes lanes) {
  __builtin_nontemporal_store(lanes, target);
}
#else
inline Lanes join(Lane low, Lane high) {
  using Ints = int __attribute__((vector_size(16)));
  return __builtin_ia32_insert128i256(Lanes(__builtin_ia32_si256_si(Ints(low))), high, 1);
}
template <int Index>
inline Lane lane_of(Lanes lanes) {
  return __builtin_ia32_extract128i256(lanes, Index);
}
inline void store_streaming(Lane* target, Lane lane) { __builtin_ia32_movntdq(target, lane); }
inline void store_streaming(Lanes* target, Lanes lanes) {
  __builtin_ia32_movntdq256(target, lanes);
}
#endif

template <std::int64_t Bytes>
inline void move(std::byte* target, const std::byte* source) {
  if constexpr (Bytes < 32) {
    std::memcpy(target, source, Bytes);
  } else if constexpr (Bytes == 32) {
    store(target, load<Lanes>(source));
  } else {
    const auto low = load<Lanes>(source);
    const auto high = load<Lanes>(source + 32);
    store(target, low);
    store(target + 32, high);
    if constexpr (Bytes > 64) move<Bytes - 64>(target + 64, source + 64);
  }
}

inline void stream_line(std::byte* target, const std::byte* source) {
  const auto low = load<Lanes>(source);
  const auto high = load<Lanes>(source + 32);
  store_streaming(static_cast<Lanes*>(static_cast<void*>(target)), low);
  store_streaming(static_cast<Lanes*>(static_cast<void*>(target + 32)), high);
}

inline void stream_lane(std::byte* target, Lane lane) {
  store_streaming(static_cast<Lane*>(static_cast<void*>(target)), lane);
}

inline void stream_lane(std::byte* target, const std::byte* source) {
  stream_lane(target, load<Lane>(source));
}

inline void stream_lane_of(std::byte* target, Lanes lanes, std::size_t index) {
  stream_lane(target, index == 0 ? lane_of<0>(lanes) : lane_of<1>(lanes));
}

inline void stream_register(std::byte* target, Lanes lanes) {
  store_streaming(static_cast<Lanes*>(static_cast<void*>(target)), lanes);
}

template <class Word>
inline void stream_word(void* target, const std::byte* source) {
  if constexpr (sizeof(Word) == 8) {
    __builtin_ia32_movnti64(static_cast<Word*>(target), load<Word>(source));
  } else {
    __builtin_ia32_movnti(static_cast<Word*>(target), load<Word>(source));
  }
}

// The last lane of `a`, and the first of `b`.
inline Lanes straddle(Lanes a, Lanes b) { return pick<2, 3, 4, 5>(a, b); }

inline Lanes pair_lanes(Lanes a, Lanes b, std::int64_t index) {
  return index == 0 ? pick<0, 1, 4, 5>(a, b) : pick<2, 3, 6, 7>(a, b);
}

inline void fence() { __builtin_ia32_sfence(); }

inline Lanes load_lanes(const std::byte* first, const std::byte* last) {
  return join(load<Lane>(first), load<Lane>(last));
}

inline void store_lane(std::byte* target, Lanes lanes, std::int64_t index) {
  store(target, index == 0 ? lane_of<0>(lanes) : lane_of<1>(lanes));
}

inline Lanes load_register(const std::byte* source) { return load<Lanes>(source); }
inline void store_register(std::byte* target, Lanes lanes) { store(target, lanes); }

inline Lanes join_pairs(Pairs a, Pairs b) {
  const auto weights = LaneBytes(Pairs{} + 0x1001);
  return Lanes(__builtin_ia32_packuswb256(__builtin_ia32_pmaddubsw256(LaneBytes(a), weights),
                                          __builtin_ia32_pmaddubsw256(LaneBytes(b), weights)));
}

inline Lanes deal_halves(Lanes lanes) { return pick<0, 2, 1, 3>(lanes, lanes); }

// The zips take cells from `a` and `b` in turn, from the low or the high half of each lane.
#ifdef __clang__
template <std::size_t CellBytes, std::size_t First, std::size_t... Byte>
inline Lanes zip(Lanes a, Lanes b, std::index_sequence<Byte...>) {
  return Lanes(pick<(Byte / CellBytes % 2 * 32 + Byte / 16 * 16 + First +
                     Byte % 16 / (2 * CellBytes) * CellBytes + Byte % CellBytes)...>(LaneBytes(a),
                                                                                     LaneBytes(b)));
}

template <std::size_t CellBytes>
inline Lanes zip_low(Lanes a, Lanes b) {
  return zip<CellBytes, 0>(a, b, std::make_index_sequence<32>());
}

template <std::size_t CellBytes>
inline Lanes zip_high(Lanes a, Lanes b) {
  return zip<CellBytes, 8>(a, b, std::make_index_sequence<32>());
}
#else
// GCC takes far longer to recognise these in a general shuffle.
using Shorts = short __attribute__((vector_size(32)));
using Ints = int __attribute__((vector_size(32)));

template <std::size_t CellBytes>
inline Lanes zip_low(Lanes a, Lanes b) {
  if constexpr (CellBytes == 1)
    return Lanes(__builtin_ia32_punpcklbw256(LaneBytes(a), LaneBytes(b)));
  if constexpr (CellBytes == 2) return Lanes(__builtin_ia32_punpcklwd256(Shorts(a), Shorts(b)));
  if constexpr (CellBytes == 4) return Lanes(__builtin_ia32_punpckldq256(Ints(a), Ints(b)));
  return __builtin_ia32_punpcklqdq256(a, b);
}

template <std::size_t CellBytes>
inline Lanes zip_high(Lanes a, Lanes b) {
  if constexpr (CellBytes == 1)
    return Lanes(__builtin_ia32_punpckhbw256(LaneBytes(a), LaneBytes(b)));
  if constexpr (CellBytes == 2) return Lanes(__builtin_ia32_punpckhwd256(Shorts(a), Shorts(b)));
  if constexpr (CellBytes == 4) return Lanes(__builtin_ia32_punpckhdq256(Ints(a), Ints(b)));
  return __builtin_ia32_punpckhqdq256(a, b);
}

#endif

#include "shardmath/detail/kernels/move/bits.inc"
#include "shardmath/detail/kernels/move/moves.inc"
#include "shardmath/detail/kernels/move/nibbles.inc"
#include "shardmath/detail/kernels/move/stream.inc"
#include "shardmath/detail/kernels/move/transpose.inc"

// These build on the others.
#include "shardmath/detail/kernels/move/columns.inc"
#include "shardmath/detail/kernels/move/rounds.inc"
#include "shardmath/detail/kernels/move/splits.inc"
#include "shardmath/detail/kernels/move/words.inc"

// And these on those.
#include "shardmath/detail/kernels/move/from_tiles.inc"
#include "shardmath/detail/kernels/move/to_tiles.inc"

inline constexpr StreamKernels kStreams = {
    stream_block,       stream_lanes,  stream_run,        stream_spread_run, move_prefetched,
    find_streamed_join, stream_rounds, stream_whole_runs, find_word_join,    finish_streams};

inline constexpr SplitKernels kSplits = {find_streamed_split, find_word_split};

template <std::size_t Ways>
inline constexpr TileKernels kByteTileKernels = {{stream_from_tiles<Ways, PlainBytes>, 32},
                                                 {stream_to_tiles<ToTileStep<Ways>>, 32}};

inline constexpr MovingTileKernels kTileKernels = {
    {kByteTileKernels<1>, kByteTileKernels<2>, kByteTileKernels<4>},
    {{stream_from_nibble_tiles, 64}, {stream_to_tiles<PackedNibblesStep>, 64}},
    {{}, {stream_to_tiles<NibblesInBytesStep>, 32}},
    stream_from_plain_tiles};

inline constexpr Kernels kKernels = {InstructionSet::kAvx2, identify_processor, find_move,
                                     move_long_runs<true>,  find_overrun,       move_bits,
                                     unpack_nibbles,        pack_nibbles,       &kStreams,
                                     &kTransposes};

inline constexpr FurtherKernels kFurtherKernels = {&kSplits, &kTileKernels, kNibbleTransposes};

}  // namespace detail::avx2
SHARDMATH_DETAIL_TARGET_END

SHARDMATH_NAMESPACE_END

#endif
