// SPDX-License-Identifier: Apache-2.0
// Draws valid tiled formats.
#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "shardmath/detail/testing/draws.hpp"
#include "shardmath/detail/testing/reference_array.hpp"
#include "shardmath/testing/random_buffers.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

using Tiles = std::vector<std::vector<std::int64_t>>;

// Empty for row-major, or any order.
inline std::vector<std::int64_t> random_minor_to_major(Choices& choices, std::size_t rank) {
  if (!choices.chance(40)) return {};
  std::vector<std::int64_t> order = choices.distinct(to_int64(rank), to_int64(rank));
  for (std::int64_t& dim : order) dim = to_int64(rank) - 1 - dim;
  return order;
}

// Whether the tiles' padding leaves the buffers small enough to go through slot by slot.
inline bool pads_modestly(Span<Dims> shapes, const BufferFormat& format) {
  std::int64_t room = 16384;
  for (const Dims& shape : shapes) {
    room += 8 * element_count(shape) - naive::SlotOrder(shape, format).slot_count();
  }
  return room >= 0;
}

// Those of TPUs and of Tenstorrent's chips.
inline Tiles random_device_tiles(Choices& choices) {
  return choices.pick<Tiles>({{{8, 128}},
                              {{8, 128}, {2, 1}},
                              {{32, 128}, {4, 1}},
                              {{8, 128}, {8, 1}},
                              {{1024}, {128}, {2, 1}},
                              {{32, 32}, {16, 16}},
                              {{16, 32}, {16, 1}, {16, 16, 1}}});
}

// Divides the entries that it splits, for every shape. They may be counts of earlier tiles.
inline std::vector<std::int64_t> random_later_tile(Choices& choices, Span<Dims> shapes,
                                                   const BufferFormat& format) {
  std::vector<std::int64_t> common;
  for (const Dims& shape : shapes) {
    const std::vector<std::int64_t> sizes = naive::SlotOrder(shape, format).sizes();
    common.resize(sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) common[i] = std::gcd(common[i], sizes[i]);
  }
  const std::size_t longest = choices.chance(20) ? common.size() : format.tiles.back().size();
  const std::size_t rank = 1 + choices.index(smaller<std::size_t>(longest, 4));
  std::vector<std::int64_t> tile;
  for (std::size_t i = common.size() - rank; i < common.size(); ++i) {
    tile.push_back(random_divisor(choices, larger<std::int64_t>(common[i], 1), 16));
  }
  return tile;
}

inline void add_random_tiles(Choices& choices, Span<Dims> shapes, BufferFormat& format) {
  if (choices.chance(25)) {
    format.tiles = random_device_tiles(choices);
    if (pads_modestly(shapes, format)) return;
  }
  format.tiles.assign(1, std::vector<std::int64_t>(choices.pick<std::size_t>({1, 2, 2, 2, 3}), 1));
  for (std::size_t i = format.tiles[0].size(); i-- > 0;) {
    std::int64_t& size = format.tiles[0][i];
    size = choices.pick({1, 2, 4, 3, 8, 2, 4, 6, 8, 16, 5, 32});
    while (size > 1 && !pads_modestly(shapes, format)) size /= 2;
  }
  while (format.tiles.size() < 3 && choices.chance(45)) {
    format.tiles.push_back(random_later_tile(choices, shapes, format));
  }
}

// "minor_to_major [0,1], tiles [8,128][2,1], tail multiple 16"
inline std::string describe_dense_format(const BufferFormat& format) {
  std::string tiles;
  for (const std::vector<std::int64_t>& tile : format.tiles) tiles += shardmath::to_string(tile);
  return concat("minor_to_major ", DimsView(format.minor_to_major), ", tiles ",
                tiles.empty() ? "none" : tiles, ", tail multiple ", format.tail_multiple);
}

}  // namespace detail

SHARDMATH_DETAIL_KIT_API BufferFormat random_tiled_format(Choices& choices, Span<Dims> shapes) {
  SHARDMATH_ASSERT(!shapes.empty());
  BufferFormat format;
  format.minor_to_major = detail::random_minor_to_major(choices, shapes[0].size());
  detail::add_random_tiles(choices, shapes, format);
  if (choices.chance(25)) format.tail_multiple = choices.pick({2, 16, 3, 7, 128});
  choices.note(detail::describe_dense_format(format));
  return format;
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
