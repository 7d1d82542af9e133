// Elements under a byte, between packed and one to a byte.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/copy/kernels/kernels.hpp"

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

// Leaves the high bits of each byte zero.
SHARDMATH_DETAIL_NOINLINE inline void unpack(const Kernels& kernels, std::byte* target,
                                             const std::byte* source, std::int64_t bit,
                                             std::int64_t count, int bits) {
  for (std::byte* const end = target + count; target != end;) {
    std::int64_t done = 0;
    if (bit % 8 == 0 && bits == 4 && kernels.unpack_nibbles != nullptr) {
      done = 2 * kernels.unpack_nibbles(target, source + bit / 8, (end - target) / 2);
    }
    for (; bit % 8 == 0 && done + 8 <= end - target; done += 8) {
      std::uint64_t word = read_little_endian(source + (bit + done * bits) / 8, bits);
      word = (word | word << (32 - 4 * bits)) & group_mask(32, 4 * bits);
      word = (word | word << (16 - 2 * bits)) & group_mask(16, 2 * bits);
      word = (word | word << (8 - bits)) & group_mask(8, bits);
      write_little_endian(target + done, word, 8);
    }
    if (done == 0) target[done++] = static_cast<std::byte>(packed_value(source, bit, bits));
    target += done;
    bit += done * bits;
  }
}

// Ignores the high bits of each byte, and keeps the target's other bits.
SHARDMATH_DETAIL_NOINLINE inline void pack(const Kernels& kernels, std::byte* target,
                                           std::int64_t bit, const std::byte* source,
                                           std::int64_t count, int bits) {
  for (const std::byte* const end = source + count; source != end;) {
    std::int64_t done = 0;
    if (bit % 8 == 0 && bits == 4 && kernels.pack_nibbles != nullptr) {
      done = 2 * kernels.pack_nibbles(target + bit / 8, source, (end - source) / 2);
    }
    for (; bit % 8 == 0 && done + 8 <= end - source; done += 8) {
      std::uint64_t word = read_little_endian(source + done, 8) & group_mask(8, bits);
      word = (word | word >> (8 - bits)) & group_mask(16, 2 * bits);
      word = (word | word >> (16 - 2 * bits)) & group_mask(32, 4 * bits);
      write_little_endian(target + (bit + done * bits) / 8, word | word >> (32 - 4 * bits), bits);
    }
    if (done == 0) {
      const auto mask = static_cast<std::byte>(((1U << bits) - 1) << (bit & 7));
      std::byte& cell = target[bit >> 3];
      cell = (cell & ~mask) | (source[done++] << (bit & 7) & mask);
    }
    source += done;
    bit += done * bits;
  }
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
