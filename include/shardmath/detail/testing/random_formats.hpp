// SPDX-License-Identifier: Apache-2.0
// Draws the formats of buffers without pages, and what their padding gets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "shardmath/detail/testing/support.hpp"
#include "shardmath/testing/random_buffers.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

inline bool random_spread(Choices& choices, Element element, const std::string& what) {
  const bool is_spread = element.is_packed() && choices.chance(30);
  if (is_spread) choices.note(what + " has one element per byte");
  return is_spread;
}

// Dense in any order, or with gaps and reversed dims. A buffer that is only read may repeat.
inline BufferFormat random_untiled_format(Choices& choices, DimsView shape, Element element,
                                          const std::string& what, bool is_read = false) {
  BufferFormat format;
  format.one_element_per_byte = random_spread(choices, element, what);
  if (!choices.chance(40)) return format;

  const auto rank = static_cast<std::int64_t>(shape.size());
  std::vector<std::int64_t> order = choices.distinct(rank, rank);
  for (std::int64_t& dim : order) dim = rank - 1 - dim;
  if ((element.is_packed() && !format.one_element_per_byte) || !choices.chance(50)) {
    format.minor_to_major = order;
    choices.note(what + " has minor_to_major " + to_string(DimsView(order)));
    return format;
  }
  format.byte_strides.resize(shape.size());
  std::int64_t step_bytes = element.bytes_for(1);
  for (const std::int64_t next : order) {
    const auto dim = static_cast<std::size_t>(next);
    if (choices.chance(30)) step_bytes += choices.size(1, 9);
    format.byte_strides[dim] = choices.chance(20) ? -step_bytes : step_bytes;
    if (is_read && choices.chance(8)) format.byte_strides[dim] = 0;
    step_bytes *= shape[dim];
  }
  choices.note(what + " has byte strides " + to_string(DimsView(format.byte_strides)));
  return format;
}

// One format, tiled or not, for buffers of all these shapes.
inline BufferFormat random_common_format(Choices& choices, Span<Dims> shapes, Element element,
                                         const std::string& what, bool is_read) {
  if (choices.chance(25)) {
    choices.note(what + " is tiled:");
    BufferFormat format = random_tiled_format(choices, shapes);
    format.one_element_per_byte = random_spread(choices, element, what);
    return format;
  }
  Box largest = whole_box(shapes[0]);
  for (const Dims& shape : shapes) enclose(largest, whole_box(shape));
  return random_untiled_format(choices, largest.extent, element, what, is_read);
}

inline std::vector<Dims> buffer_shapes(const Layout& layout, bool padded) {
  std::vector<Dims> shapes;
  for (const Shard& shard : layout.shards()) {
    shapes.emplace_back(padded ? shard.buffer_shape : shard.data_shape());
  }
  return shapes;
}

}  // namespace detail

SHARDMATH_DETAIL_KIT_API BufferFormat random_format(Choices& choices, const IntegerList& shape,
                                                    Element element, const std::string& what,
                                                    bool is_read) {
  return detail::random_common_format(choices, {Dims(DimsView(shape))}, element, what, is_read);
}

SHARDMATH_DETAIL_KIT_API ShardFormats random_shard_formats(Choices& choices, const Layout& layout,
                                                           Element element, bool is_read) {
  ShardFormats shards;
  shards.padded = !choices.chance(25);
  if (!shards.padded) choices.note("unpadded buffers");
  const std::vector<Dims> shapes = detail::buffer_shapes(layout, shards.padded);
  if (layout.shards()[0].flat_range()) {
    shards.formats.emplace_back().one_element_per_byte =
        detail::random_spread(choices, element, "every shard");
  } else if (choices.chance(25)) {
    for (const Dims& shape : shapes) {
      const std::string name = "shard " + std::to_string(shards.formats.size());
      shards.formats.push_back(random_format(choices, shape, element, name, is_read));
    }
  } else {
    shards.formats.push_back(
        detail::random_common_format(choices, shapes, element, "every shard", is_read));
  }
  return shards;
}

SHARDMATH_DETAIL_KIT_API Padding random_padding(Choices& choices, Element element) {
  if (!choices.chance(50)) return Padding::zero();
  const bool keeps = choices.chance(50);
  choices.note(keeps ? "padding is kept" : "padding is not zero");
  return keeps ? Padding::keep()
               : Padding::bytes(choices.noise(detail::to_size(element.bytes_for(1))));
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
