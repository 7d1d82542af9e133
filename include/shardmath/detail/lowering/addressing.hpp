// SPDX-License-Identifier: Apache-2.0
// Where each element of one buffer lies.
//
// Each dim is a short list of digits, least significant first. An index is split into them as a
// number is into its decimal digits, and each digit's value is multiplied by its stride. For
// f32[16,256]{1,0:T(8,128)}, as (count, stride in bytes):
//
//   dim 0   (8, 512) (2, 8192)      row r lies at     r % 8 * 512 + r / 8 * 8192
//   dim 1   (128, 4) (2, 4096)      column c adds     c % 128 * 4 + c / 128 * 4096
//
// A dense or strided buffer has one digit for each dim. A pool of pages has one more digit in the
// paged dim, which is the page's number. Its table says which page holds each index of the tensor.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/support/hash.hpp"
#include "shardmath/detail/support/index_math.hpp"
#include "shardmath/detail/support/tile_check.hpp"
#include "shardmath/values/element.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Offsets and strides are in a buffer's units: bits if its slots are packed, and otherwise bytes.
inline std::int64_t units_per_byte(Element slot) { return slot.is_packed() ? 8 : 1; }

// `offset + count * stride`. It wraps, as an origin may lie far outside the buffer that it counts
// in.
inline std::int64_t advanced(std::int64_t offset, std::int64_t count, std::int64_t stride) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(offset) +
                                   static_cast<std::uint64_t>(count) *
                                       static_cast<std::uint64_t>(stride));
}

struct Digit {
  std::int64_t count;
  std::int64_t stride;
};

// One for each dim, the spare dim and the page, and one for each tile size.
inline constexpr std::size_t kMaxDigits = kMaxRank + 2 + kMaxTileSizes;

struct Addressing {
  // The place of one element: the element itself, or a byte where each has one to itself.
  Element slot = Element::bytes(1);
  std::size_t rank = 0;
  std::int64_t origin = 0;  // of index 0
  std::int64_t size_bytes = 0;

  // The indices from data_shape up to padded_shape are padding.
  std::int64_t data_shape[kMaxRank];
  std::int64_t padded_shape[kMaxRank];
  // So are the slots from tail_begin to tail_end, which follow the last index, and then the spare
  // bits of the last byte.
  bool has_tail = false;
  std::int64_t tail_begin = 0;
  std::int64_t tail_end = 0;

  // Every dim has a digit. So has the spare dim, numbered `rank`, which stands for the dims that a
  // tile adds in front of a shape: data lies only at its index 0.
  std::uint8_t digit_starts[kMaxRank + 2];
  Digit digits[kMaxDigits];

  // Of a pool. Without a table, indices are those of the digits themselves.
  Span<std::int64_t> page_table;
  std::size_t paged_dim = 0;
  std::int64_t page_extent = 0;  // which tiles may pad

  bool has_table_for(std::size_t dim) const { return !page_table.empty() && dim == paged_dim; }

  Span<Digit> digits_of(std::size_t dim) const {
    return {digits + digit_starts[dim], to_size(digit_starts[dim + 1] - digit_starts[dim])};
  }

  // Whether the slots are whole bytes, and each dim has one stride. Boxes of one extent then differ
  // only in where they start.
  bool is_strided() const { return digit_starts[rank + 1] == rank + 1 && !slot.is_packed(); }

  // For a buffer that is_strided.
  std::int64_t distance(DimsView from, DimsView to) const {
    std::int64_t bytes = 0;
    for (std::size_t dim = 0; dim < rank; ++dim)
      bytes += (to[dim] - from[dim]) * digits[dim].stride;
    return bytes;
  }

  // How many indices the digits can spell.
  std::int64_t capacity(std::size_t dim) const {
    std::int64_t count = 1;
    for (const Digit& digit : digits_of(dim)) count *= digit.count;
    return count;
  }

  // How many indices one step of the last digit spans: a page, the outermost tile's size, or 1.
  std::int64_t granule(std::size_t dim) const {
    return has_table_for(dim) ? page_extent : last_place(dim);
  }

  // The index that the digits spell for one of the tensor's.
  std::int64_t look_up(std::size_t dim, std::int64_t index) const {
    if (!has_table_for(dim)) return index;
    return page_table[to_size(index / page_extent)] * last_place(dim) + index % page_extent;
  }

  std::int64_t last_place(std::size_t dim) const {
    const std::int64_t count = digits_of(dim).back().count;
    return count == 0 ? 1 : capacity(dim) / count;
  }

  // For an index that has been looked up.
  std::int64_t offset_along(std::size_t dim, std::int64_t index) const {
    std::int64_t offset = 0;
    const Digit* digit = digits + digit_starts[dim];
    for (; digit != &digits_of(dim).back(); ++digit) {
      offset += index % digit->count * digit->stride;
      index /= digit->count;
    }
    return advanced(offset, index, digit->stride);
  }

  std::int64_t offset_of(DimsView index) const {
    std::int64_t offset = origin;
    for (std::size_t dim = 0; dim < rank; ++dim) {
      offset = advanced(offset, 1, offset_along(dim, look_up(dim, index[dim])));
    }
    return offset;
  }

  // Where the box's last slot ends, if the strides are positive.
  std::int64_t end_of(BoxView box) const {
    std::int64_t end = origin + slot.size() + offset_along(rank, capacity(rank) - 1);
    for (std::size_t dim = 0; dim < rank; ++dim) {
      end = advanced(end, 1, offset_along(dim, box.end(dim) - 1));
    }
    return end;
  }
};

// Equal for buffers that have each element in the same place, however their formats were spelled.
inline std::uint64_t format_hash(const Addressing& addressing) {
  Hasher hasher;
  hasher.add(addressing.slot.size()).add(addressing.slot.is_packed());
  for (std::size_t dim = 0; dim < addressing.rank; ++dim) {
    for (const Digit& digit : addressing.digits_of(dim)) {
      if (digit.count > 1) hasher.add(digit.count).add(digit.stride);
    }
  }
  return hasher.value();
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
