// SPDX-License-Identifier: Apache-2.0
// Writes one slot of a buffer: a copied element, a converted one, or padding.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "shardmath/options/conversion.hpp"
#include "shardmath/testing/reference_conversion.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::naive {

template <class Byte>
struct BitField {
  Byte* buffer;
  std::int64_t first_bit;
  std::int64_t size_bits;
};

using SourceSlot = BitField<const std::byte>;
using TargetSlot = BitField<std::byte>;

template <class Word>
std::uint64_t load_word(const std::byte* address) {
  Word word;
  std::memcpy(&word, address, sizeof word);
  return word;
}

template <class Word>
void store_word(std::byte* address, std::uint64_t bits) {
  const auto word = static_cast<Word>(bits);
  std::memcpy(address, &word, sizeof word);
}

// A field lies within one byte, or is a word of 16, 32 or 64 bits.
inline std::uint64_t load(SourceSlot slot) {
  const std::byte* const address = slot.buffer + slot.first_bit / 8;
  if (slot.size_bits == 64) return load_word<std::uint64_t>(address);
  if (slot.size_bits == 32) return load_word<std::uint32_t>(address);
  if (slot.size_bits == 16) return load_word<std::uint16_t>(address);
  return low_bits(load_word<std::uint8_t>(address) >> slot.first_bit % 8,
                  static_cast<int>(slot.size_bits));
}

inline void store(TargetSlot slot, std::uint64_t bits) {
  std::byte* const address = slot.buffer + slot.first_bit / 8;
  if (slot.size_bits == 64) return store_word<std::uint64_t>(address, bits);
  if (slot.size_bits == 32) return store_word<std::uint32_t>(address, bits);
  if (slot.size_bits == 16) return store_word<std::uint16_t>(address, bits);
  for (std::int64_t i = 0; i < slot.size_bits; ++i) {
    const std::byte bit = std::byte{1} << (slot.first_bit % 8 + i);
    *address = (bits >> i & 1) != 0 ? *address | bit : *address & ~bit;
  }
}

// An element under a byte is copied whole if it has a byte to itself on both sides.
inline void copy_slot(SourceSlot source, TargetSlot target) {
  if (source.size_bits < 8 || target.size_bits < 8) return store(target, load(source));
  std::copy_n(source.buffer + source.first_bit / 8, source.size_bits / 8,
              target.buffer + target.first_bit / 8);
}

inline void move_slot(const ElementOrConversion& types, SourceSlot source, TargetSlot target) {
  const std::optional<Conversion>& conversion = types.conversion();
  if (!conversion) return copy_slot(source, target);
  const std::optional<DType> from = conversion->source_type();
  const std::optional<DType> to = conversion->target_type();
  SHARDMATH_ASSERT(from && to);
  if (!from || !to || (*from == *to && *from != DType::kBool)) return copy_slot(source, target);
  store(target, testing::reference_convert(*from, *to, load(source), conversion->options()));
}

}  // namespace detail::naive
SHARDMATH_NAMESPACE_END
