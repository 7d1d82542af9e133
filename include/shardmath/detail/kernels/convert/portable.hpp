// SPDX-License-Identifier: Apache-2.0
// The conversion kernels in standard C++. A group is a loop of fixed length, without branches,
// between two local arrays, which compilers vectorise for NEON and SSE2.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "shardmath/detail/kernels/convert/blocks.hpp"
#include "shardmath/detail/kernels/convert/route.hpp"
#include "shardmath/detail/kernels/move/target.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::converting::portable {

using Words = std::uint32_t;

inline std::int32_t as_signed(Words value) { return static_cast<std::int32_t>(value); }

inline Words f32_of_integer(Words value) {
  const auto number = static_cast<float>(as_signed(value));
  Words bits;
  std::memcpy(&bits, &number, sizeof bits);
  return bits;
}

#include "shardmath/detail/kernels/convert/steps.inc"

template <std::int64_t Bytes>
using Unsigned =
    std::conditional_t<(Bytes < 4), std::conditional_t<Bytes == 1, std::uint8_t, std::uint16_t>,
                       std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>;

template <class Work>
SHARDMATH_DETAIL_ALWAYS_INLINE void convert_group(Work, const std::byte* source,
                                                  std::byte* target) {
  using Target = Unsigned<Work::kTargetBytes>;
  Target results[kGroupElements];
  for (std::int64_t index = 0; index < kGroupElements; ++index) {
    Unsigned<Work::kSourceBytes> bits;
    std::memcpy(&bits, source + index * Work::kSourceBytes, sizeof bits);
    if constexpr (Work::kSourceBytes == 8) {
      results[index] = Work::apply({static_cast<Words>(bits), static_cast<Words>(bits >> 32)});
    } else if constexpr (Work::kTargetBytes == 8) {
      const Halves halves = Work::apply(bits);
      results[index] = Target{halves.high} << 32 | halves.low;
    } else {
      results[index] = static_cast<Target>(Work::apply(bits));
    }
  }
  std::memcpy(target, results, sizeof results);
}

template <class Work>
constexpr const ConvertStreams* find_streams() {
  return nullptr;
}

#include "shardmath/detail/kernels/convert/loops.inc"

}  // namespace detail::converting::portable
SHARDMATH_NAMESPACE_END
