// SPDX-License-Identifier: Apache-2.0
// The conversion kernels for AVX2 with F16C. A group is two vectors of eight words.
#pragma once

#include "shardmath/detail/kernels/move/target.hpp"

#ifdef SHARDMATH_DETAIL_X86_KERNELS

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "shardmath/detail/kernels/convert/blocks.hpp"
#include "shardmath/detail/kernels/convert/route.hpp"
#include "shardmath/detail/kernels/convert/x86_traps.hpp"
#include "shardmath/detail/kernels/move/x86.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_TARGET_BEGIN("avx2")
namespace detail::converting::avx2 {

using Words = std::uint32_t __attribute__((vector_size(32)));
using SignedWords = std::int32_t __attribute__((vector_size(32)));
using Floats = float __attribute__((vector_size(32)));
using Chars = char __attribute__((vector_size(32)));
using Shorts = short __attribute__((vector_size(32)));
using UnsignedShorts = std::uint16_t __attribute__((vector_size(32)));
using Longs = long long __attribute__((vector_size(32)));
using LaneChars = char __attribute__((vector_size(16)));
using LaneShorts = short __attribute__((vector_size(16)));
using LaneLongs = long long __attribute__((vector_size(16)));

inline SignedWords as_signed(Words value) { return SignedWords(value); }

inline Words f32_of_integer(Words value) {
  return Words(__builtin_convertvector(as_signed(value), Floats));
}

#include "shardmath/detail/kernels/convert/steps.inc"

using detail::avx2::load;
using detail::avx2::load_lanes;
using detail::avx2::pick;
using detail::avx2::store;

#ifdef __clang__
inline Words widen(LaneChars bytes) {
  using Eight = std::uint8_t __attribute__((vector_size(8)));
  return __builtin_convertvector(
      Eight(__builtin_shufflevector(bytes, bytes, 0, 1, 2, 3, 4, 5, 6, 7)), Words);
}
inline Words widen(LaneShorts shorts) {
  using Eight = std::uint16_t __attribute__((vector_size(16)));
  return __builtin_convertvector(Eight(shorts), Words);
}
inline UnsignedShorts subtract_down_to_zero(UnsignedShorts a, UnsignedShorts b) {
  return a > b ? a - b : UnsignedShorts{};
}
#else
inline Words widen(LaneChars bytes) { return Words(__builtin_ia32_pmovzxbd256(bytes)); }
inline Words widen(LaneShorts shorts) { return Words(__builtin_ia32_pmovzxwd256(shorts)); }
inline UnsignedShorts subtract_down_to_zero(UnsignedShorts a, UnsignedShorts b) {
  return UnsignedShorts(__builtin_ia32_psubusw256(Shorts(a), Shorts(b)));
}
#endif

// AVX2 packs and unpacks within each 16-byte lane. This undoes the order that results.
inline Longs swap_middle_quarters(Longs value) { return pick<0, 2, 1, 3>(value, value); }

// Eight elements. Those of 8 bytes come in the order 0, 1, 4, 5, 2, 3, 6, 7, which apply() mends.
template <std::int64_t Bytes>
inline auto load_elements(const std::byte* source) {
  if constexpr (Bytes == 1) {
    return widen(LaneChars(LaneLongs{load<long long>(source), 0}));
  } else if constexpr (Bytes == 2) {
    return widen(load<LaneShorts>(source));
  } else if constexpr (Bytes == 4) {
    return load<Words>(source);
  } else {
    const auto a = load<Words>(source);
    const auto b = load<Words>(source + 32);
    return Halves{pick<0, 2, 8, 10, 4, 6, 12, 14>(a, b), pick<1, 3, 9, 11, 5, 7, 13, 15>(a, b)};
  }
}

// The results for eight elements. Halves are in the order that load_elements gives.
template <class Work>
SHARDMATH_DETAIL_ALWAYS_INLINE auto apply(const std::byte* source) {
  const auto elements = load_elements<Work::kSourceBytes>(source);
  if constexpr (Work::kSourceBytes == 8) {
    return Words(swap_middle_quarters(Longs(Work::apply(elements))));
  } else if constexpr (Work::kTargetBytes == 8) {
    return Work::apply(Words(swap_middle_quarters(Longs(elements))));
  } else {
    return Work::apply(elements);
  }
}

inline void store_elements(std::byte* target, Words words) { store(target, words); }

inline void store_elements(std::byte* target, Halves halves) {
  store(target, pick<0, 8, 1, 9, 4, 12, 5, 13>(halves.low, halves.high));
  store(target + 32, pick<2, 10, 3, 11, 6, 14, 7, 15>(halves.low, halves.high));
}

template <class Work>
SHARDMATH_DETAIL_ALWAYS_INLINE void convert_any_group(const std::byte* source, std::byte* target) {
  const auto first = apply<Work>(source);
  if constexpr (Work::kTargetBytes >= 4) {
    store_elements(target, first);
    store_elements(target + 8 * Work::kTargetBytes, apply<Work>(source + 8 * Work::kSourceBytes));
  } else {
    const Words second = apply<Work>(source + 8 * Work::kSourceBytes);
    const auto shorts = Shorts(__builtin_ia32_packusdw256(as_signed(first), as_signed(second)));
    if constexpr (Work::kTargetBytes == 2) {
      store(target, swap_middle_quarters(Longs(shorts)));
    } else {
      const auto bytes = Words(__builtin_ia32_packuswb256(shorts, shorts));
      const auto in_order = Longs(pick<0, 4, 1, 5, 0, 4, 1, 5>(bytes, bytes));
      store(target, LaneLongs{in_order[0], in_order[1]});
    }
  }
}

// The overloads below take the place of this one for the steps that have a faster way.
template <class Work>
SHARDMATH_DETAIL_ALWAYS_INLINE void convert_group(Work, const std::byte* source,
                                                  std::byte* target) {
  convert_any_group<Work>(source, target);
}

// Rounds all 16 at once, on their high and low 16 bits.
SHARDMATH_DETAIL_ALWAYS_INLINE void convert_group(ToBF16, const std::byte* source,
                                                  std::byte* target) {
  const Chars lows_then_highs = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15,
                                 0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
  const auto a =
      Longs(__builtin_ia32_pshufb256(Chars(load_lanes(source, source + 32)), lows_then_highs));
  const auto b =
      Longs(__builtin_ia32_pshufb256(Chars(load_lanes(source + 16, source + 48)), lows_then_highs));
  const auto low = UnsignedShorts(pick<0, 4, 2, 6>(a, b));
  const auto high = UnsignedShorts(pick<1, 5, 3, 7>(a, b));
  // A true comparison is -1, so infinity, whose low half is zero, falls short.
  const auto is_nan = UnsignedShorts(Shorts(high & 0x7fff) + (low == 0) >= 0x7f80);
  // Up from half, but under an even result only from one more.
  const UnsignedShorts past_half = subtract_down_to_zero(low, ~high & 1);
  const UnsignedShorts rounded = high + ((past_half & ~is_nan) >> 15);
  store(target, rounded | (is_nan & (kF32QuietBit >> 16)));
}

// With a fixed shift, in half the instructions. A group takes the general way unless each of
// its elements is zero or lies in the range of the normal f32s.
template <bool ToOdd>
SHARDMATH_DETAIL_ALWAYS_INLINE void convert_group(FromF64<ToOdd>, const std::byte* source,
                                                  std::byte* target) {
  Words results[2];
  SignedWords unusual = {};
  SHARDMATH_DETAIL_UNROLL(2)
  for (std::int64_t half = 0; half < 2; ++half) {
    const Halves bits = load_elements<8>(source + 64 * half);
    const Words high = bits.high & ~kSign;
    const Words rebiased = at_least(high - (kF64ExtraBias << 20), 0);
    unusual |= (rebiased - (1U << 20) >= 254U << 20) & ~((high | bits.low) == 0U);
    const Words cut = rebiased << 3 | bits.low >> 29;
    const Words dropped = bits.low & 0x1fffffffU;
    results[half] =
        (bits.high & kSign) |
        (ToOdd ? cut | at_most(dropped, 1) : cut + ((dropped + (cut & 1U) + 0xfffffffU) >> 29));
  }
  if (__builtin_expect(__builtin_ia32_pmovmskb256(Chars(unusual)) != 0, 0)) {
    return convert_any_group<FromF64<ToOdd>>(source, target);
  }
  store(target, swap_middle_quarters(Longs(results[0])));
  store(target + 32, swap_middle_quarters(Longs(results[1])));
}

// F16C gives the bits that steps.inc does, in every mode: the 0 asks for nearest even, it never
// flushes an f16, and a subnormal f32 gives zero either way. In assembly, because the compilers'
// builtins differ between versions.
SHARDMATH_DETAIL_ALWAYS_INLINE void convert_group(F16::To, const std::byte* source,
                                                  std::byte* target) {
  SHARDMATH_DETAIL_UNROLL(2)
  for (std::int64_t half = 0; half < 2; ++half) {
    LaneShorts result;
    __asm__("vcvtps2ph {$0, %1, %0|%0, %1, 0}"
            : "=x"(result)
            : "x"(load<Words>(source + 32 * half)));
    store(target + 16 * half, result);
  }
}

SHARDMATH_DETAIL_ALWAYS_INLINE void convert_group(F16::From, const std::byte* source,
                                                  std::byte* target) {
  SHARDMATH_DETAIL_UNROLL(2)
  for (std::int64_t half = 0; half < 2; ++half) {
    Words result;
    __asm__("vcvtph2ps {%1, %0|%0, %1}" : "=x"(result) : "x"(load<LaneShorts>(source + 16 * half)));
    store(target + 32 * half, result);
  }
}

// F16C does honour the caller's traps, for overflow, a lost bit or a signalling NaN.
inline TrapsOff keep_from_trapping(F16::To) { return {}; }
inline TrapsOff keep_from_trapping(F16::From) { return {}; }

// The bytes of a range that is converted as it is streamed. That is half as fast again as taking
// turns through scratch.
template <class Work>
struct ConvertedBytes {
  static constexpr std::int64_t kLineSourceBytes =
      kLineBytes / Work::kTargetBytes * Work::kSourceBytes;
  static constexpr bool kLoadsEarly = false;

  SHARDMATH_DETAIL_ALWAYS_INLINE void read_line(std::byte* line, std::int64_t at) const {
    const std::byte* const first = source + to_size(at) / Work::kTargetBytes * Work::kSourceBytes;
    SHARDMATH_DETAIL_UNROLL(2)
    for (std::int64_t i = 0; i < kLineBytes / Work::kTargetBytes; i += kGroupElements)
      convert_group(Work{}, first + i * Work::kSourceBytes, line + i * Work::kTargetBytes);
  }
  SHARDMATH_DETAIL_ALWAYS_INLINE void read_head(std::byte* head, std::int64_t bytes) const {
    std::byte line[kLineBytes];
    read_line(line, 0);
    detail::avx2::move_part_of_line(head, line, bytes);
  }

  const std::byte* source;
};

template <class Work>
void stream_converted(Seam& seam, std::byte* target, const std::byte* source,
                      std::int64_t size_bytes, RunPrefetches& given) {
  SHARDMATH_DETAIL_DEBUG_ASSERT(size_bytes >= kLineBytes);
  [[maybe_unused]] const auto guard = keep_from_trapping(Work{});
  RunPrefetches prefetches = given.copy();
  prefetches.step_bytes = ConvertedBytes<Work>::kLineSourceBytes;
  detail::avx2::stream_range(seam, target, ConvertedBytes<Work>{source}, size_bytes, prefetches);
}

// As ToTileStep, for rows that are not interleaved.
template <class Work>
struct ConvertedStep {
  static constexpr std::size_t kWays = 1;
  static constexpr std::int64_t kBytes = kGroupElements * Work::kTargetBytes;

  template <bool IsStreamed>
  SHARDMATH_DETAIL_ALWAYS_INLINE static void put(const detail::avx2::TileGroup& group,
                                                 std::byte* target) {
    static_assert(IsStreamed);
    std::byte row[to_size(kBytes)];  // it stays in registers
    convert_group(Work{}, group.at(0), row);
    SHARDMATH_DETAIL_UNROLL(4)
    for (std::int64_t at = 0; at < kBytes; at += kLaneBytes) {
      detail::avx2::stream_lane_of(target + at, detail::avx2::load_register(row + at / 32 * 32),
                                   to_size(at / kLaneBytes % 2));
    }
  }
};

template <class Work, TileStream Stream>
void without_traps(const TileJob& job) {
  [[maybe_unused]] const auto guard = keep_from_trapping(Work{});
  Stream(job);
}

template <class Work>
inline constexpr ConvertStreams kStreamsOf = {
    stream_converted<Work>,
    {{without_traps<Work, detail::avx2::stream_from_tiles<1, ConvertedBytes<Work>>>,
      32 / Work::kSourceBytes},
     {without_traps<Work, detail::avx2::stream_to_tiles<ConvertedStep<Work>>>, kGroupElements}}};

// Only these steps are so quick that they wait for memory.
template <class Work>
constexpr const ConvertStreams* find_streams() {
  if constexpr (std::is_same_v<Work, ToBF16> || std::is_same_v<Work, FromBF16> ||
                std::is_same_v<Work, F16::To> || std::is_same_v<Work, F16::From>) {
    return &kStreamsOf<Work>;
  }
  return nullptr;
}

#include "shardmath/detail/kernels/convert/loops.inc"

}  // namespace detail::converting::avx2
SHARDMATH_DETAIL_TARGET_END

SHARDMATH_NAMESPACE_END

#endif
