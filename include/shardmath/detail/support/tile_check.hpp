// SPDX-License-Identifier: Apache-2.0
// Whether a BufferFormat's tiles can be honoured.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "shardmath/detail/support/errors.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/values/buffer_format.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// In all the tiles of a format together.
inline constexpr std::size_t kMaxTileSizes = 32;

// Applies the tiles in turn to `sizes`, a buffer's extents with the slowest first:
//
//   [20,300]  T(8,128)  [3,3, 8,128]  (2,1)  [3,3, 4,128, 2,1]
//
// Only the first tile may pad. XLA sizes a buffer by that one alone, so after a later tile that
// does not divide, its indices would lie outside its buffer.
SHARDMATH_DETAIL_COLD inline Result<void> apply_tiles(const BufferFormat& format,
                                                      std::string_view what,
                                                      Vector<std::int64_t>& sizes) {
  for (const std::vector<std::int64_t>& tile : format.tiles) {
    if (sizes.size() < tile.size()) {
      Vector<std::int64_t> longer(tile.size() - sizes.size(), 1);
      longer.append(sizes);
      sizes = longer;
    }
    std::size_t position = sizes.size() - tile.size();
    for (const std::int64_t size : tile) {
      if (&tile != format.tiles.data() && sizes[position] % size != 0) {
        return fail(ErrorCode::kUnsupported, what, " has the later tile ", DimsView(tile),
                    ", whose ", size, " does not divide the ", sizes[position],
                    " that the tiles before it leave there");
      }
      sizes[position] = ceil_div(sizes[position], size);
      sizes.push_back(size);
      ++position;
    }
  }
  return {};
}

// Zero sizes count as 1, as in check_shape. kOverflow past 2^62.
inline std::int64_t product_of_nonzero(DimsView sizes) {
  std::int64_t product = 1;
  for (const std::int64_t size : sizes) {
    product = checked_multiply(product, larger<std::int64_t>(size, 1));
  }
  return product;
}

// All that can be checked without the buffer's extents. `what` names the format in the message.
SHARDMATH_DETAIL_COLD inline Result<void> check_tiles(std::size_t rank, const BufferFormat& format,
                                                      std::string_view what) {
  if (format.tail_multiple < 1) {
    return invalid(what, " has the tail_multiple ", format.tail_multiple,
                   ", XLA's L(n), which must be at least 1");
  }
  if (format.tiles.empty()) return {};
  if (!format.byte_strides.empty()) return invalid(what, " has both byte_strides and tiles");
  std::size_t size_count = 0;
  for (const std::vector<std::int64_t>& tile : format.tiles) {
    size_count += tile.size();
    if (size_count > kMaxTileSizes) {
      return fail(ErrorCode::kLimitExceeded, what, " has more tile sizes than the limit of ",
                  kMaxTileSizes);
    }
    if (tile.empty()) return invalid(what, " has a tile with no sizes");
    for (const std::int64_t size : tile) {
      if (size > 0) continue;
      return invalid(what, " has the tile ", DimsView(tile), ", whose size ", size,
                     " is not positive");
    }
  }
  if (product_of_nonzero(format.tiles[0]) == kOverflow) {
    return fail(ErrorCode::kLimitExceeded, what, " has the tile ", DimsView(format.tiles[0]),
                ", of more than 2^62 elements");
  }
  // Extents of 0 give tile counts of 0, which every size divides.
  Vector<std::int64_t> sizes(rank, 0);
  return apply_tiles(format, what, sizes);
}

// The elements and padding of a buffer, for a valid shape and order, and tiles that passed
// check_tiles. Refuses a later tile that reaches into the tile counts and does not divide them.
SHARDMATH_DETAIL_COLD inline Result<std::int64_t> count_slots(DimsView shape,
                                                              const BufferFormat& format,
                                                              std::string_view what) {
  Vector<std::int64_t> sizes(shape.begin(), shape.end());
  for (std::size_t i = 0; i < format.minor_to_major.size(); ++i) {
    sizes[shape.size() - 1 - i] = shape[to_size(format.minor_to_major[i])];
  }
  SHARDMATH_TRY(apply_tiles(format, what, sizes));
  std::int64_t count = product_of_nonzero(sizes);
  if (count != kOverflow && !format.tiles.empty()) {
    count = checked_multiply(ceil_div(count, format.tail_multiple), format.tail_multiple);
  }
  if (count == kOverflow) {
    return fail(ErrorCode::kLimitExceeded, what, " pads the shape ", shape,
                " to more than 2^62 elements");
  }
  return element_count(shape) == 0 ? 0 : count;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
