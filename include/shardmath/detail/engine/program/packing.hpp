// SPDX-License-Identifier: Apache-2.0
// Elements under a byte, between packed and one to a byte.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/kernels/move/kernels.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Eight elements of `bits` bits fill that many bytes. Three steps move them apart, or together:
// halves, quarters, eighths. The mask keeps `size` bits in each group of `group_bits`.
inline std::uint64_t group_mask(int group_bits, int size) {
  const std::uint64_t ones = group_bits == 32   ? 0x0000000100000001U
                             : group_bits == 16 ? 0x0001000100010001U
                                                : 0x0101010101010101U;
  return ones * ((std::uint64_t{1} << size) - 1);
}

inline std::uint64_t read_little_endian(const std::byte* source, int count) {
  std::uint64_t word = 0;
  SHARDMATH_DETAIL_UNROLL(8)
  for (int i = 0; i < count; ++i) word |= std::to_integer<std::uint64_t>(source[i]) << 8 * i;
  return word;
}

inline void write_little_endian(std::byte* target, std::uint64_t word, int count) {
  SHARDMATH_DETAIL_UNROLL(8)
  for (int i = 0; i < count; ++i) target[i] = static_cast<std::byte>(word >> 8 * i);
}

inline unsigned packed_value(const std::byte* data, std::int64_t bit, int bits) {
  return std::to_integer<unsigned>(data[bit >> 3]) >> (bit & 7) & ((1U << bits) - 1);
}

inline void set_packed_value(std::byte* data, std::int64_t bit, int bits, std::byte value) {
  const auto mask = static_cast<std::byte>(((1U << bits) - 1) << (bit & 7));
  data[bit >> 3] = (data[bit >> 3] & ~mask) | (value << (bit & 7) & mask);
}

SHARDMATH_DETAIL_NOINLINE inline void unpack_by_words(std::byte* target, const std::byte* source,
                                                      std::int64_t bit, std::int64_t count,
                                                      int bits) {
  while (count > 0) {
    const std::int64_t done = bit % 8 == 0 && count >= 8 ? 8 : 1;
    if (done == 1) {
      *target = static_cast<std::byte>(packed_value(source, bit, bits));
    } else {
      std::uint64_t word = read_little_endian(source + (bit >> 3), bits);
      word = (word | word << (32 - 4 * bits)) & group_mask(32, 4 * bits);
      word = (word | word << (16 - 2 * bits)) & group_mask(16, 2 * bits);
      write_little_endian(target, (word | word << (8 - bits)) & group_mask(8, bits), 8);
    }
    target += done;
    bit += done * bits;
    count -= done;
  }
}

SHARDMATH_DETAIL_NOINLINE inline void pack_by_words(std::byte* target, std::int64_t bit,
                                                    const std::byte* source, std::int64_t count,
                                                    int bits) {
  while (count > 0) {
    const std::int64_t done = bit % 8 == 0 && count >= 8 ? 8 : 1;
    if (done == 1) {
      set_packed_value(target, bit, bits, *source);
    } else {
      std::uint64_t word = read_little_endian(source, 8) & group_mask(8, bits);
      word = (word | word >> (8 - bits)) & group_mask(16, 2 * bits);
      word = (word | word >> (16 - 2 * bits)) & group_mask(32, 4 * bits);
      write_little_endian(target + (bit >> 3), word | word >> (32 - 4 * bits), bits);
    }
    source += done;
    bit += done * bits;
    count -= done;
  }
}

// Leaves the high bits of each byte zero.
inline void unpack(const Kernels& kernels, std::byte* target, const std::byte* source,
                   std::int64_t bit, std::int64_t count, int bits) {
  const std::int64_t head = bit >> 2 & 1;  // a nibble before the first whole byte
  if (bits != 4 || kernels.unpack_nibbles == nullptr ||
      !kernels.unpack_nibbles(target + head, source + (bit >> 3) + head, (count - head) / 2)) {
    return unpack_by_words(target, source, bit, count, bits);
  }
  if (head > 0) target[0] = static_cast<std::byte>(packed_value(source, bit, 4));
  if ((count - head) % 2 != 0)
    target[count - 1] = static_cast<std::byte>(packed_value(source, bit + 4 * (count - 1), 4));
}

// Ignores the high bits of each byte, and keeps the target's other bits.
SHARDMATH_DETAIL_NOINLINE inline void pack(const Kernels& kernels, std::byte* target,
                                           std::int64_t bit, const std::byte* source,
                                           std::int64_t count, int bits) {
  const std::int64_t head = bit >> 2 & 1;
  if (bits != 4 || kernels.pack_nibbles == nullptr ||
      !kernels.pack_nibbles(target + (bit >> 3) + head, source + head, (count - head) / 2)) {
    return pack_by_words(target, bit, source, count, bits);
  }
  if (head > 0) set_packed_value(target, bit, 4, source[0]);
  if ((count - head) % 2 != 0)
    set_packed_value(target, bit + 4 * (count - 1), 4, source[count - 1]);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
