// SPDX-License-Identifier: Apache-2.0
// Small inputs for the passes, and their outputs as text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "shardmath/detail/lowering/describe_buffer.hpp"
#include "shardmath/detail/lowering/list_builder.hpp"
#include "support/test.hpp"

namespace passes {

namespace detail = sm::detail;
using detail::concat;

inline constexpr sm::Element kByte = sm::Element::bytes(1);
inline constexpr sm::Element kFloat = sm::Element::bytes(4);
inline constexpr sm::Element kNibble = sm::Element::bits(4);

inline detail::Addressing buffer_of(sm::DimsView shape, sm::Element element,
                                    const sm::BufferFormat& format = {}) {
  detail::Addressing addressing;
  detail::describe_buffer(addressing, shape, element, format, detail::Access::kWrite, "it").value();
  return addressing;
}

inline sm::BufferFormat in_tiles(const std::vector<std::vector<std::int64_t>>& tiles) {
  sm::BufferFormat format;
  format.tiles = tiles;
  return format;
}

// The digits of each dim, as in "(2,12) | (3,4)".
inline std::string digits_text(const detail::Addressing& addressing) {
  std::string text;
  for (std::size_t dim = 0; dim < addressing.rank; ++dim) {
    if (dim > 0) text += " |";
    for (const detail::Digit& digit : addressing.digits_of(dim)) {
      text += concat(text.empty() ? "(" : " (", digit.count, ",", digit.stride, ")");
    }
  }
  return text;
}

// Copies `box` of a buffer to a dense one of its own, whose number is 0, or the other way.
inline void add_box(detail::ListBuilder& builder, detail::Operand buffer, const sm::Box& box,
                    detail::Access access) {
  const detail::Addressing dense = buffer_of(box.extent, buffer.addressing.slot);
  const sm::DimsView origin = detail::zeros(box.rank());
  if (access == detail::Access::kRead) {
    builder.add_copy(box.extent, buffer, box.offset, {0, dense}, origin);
  } else {
    builder.add_copy(box.extent, {0, dense}, origin, buffer, box.offset);
  }
}

// Gathers dense shards of these widths, side by side.
inline detail::CopyList gather_columns(std::int64_t rows, const std::vector<std::int64_t>& widths) {
  std::int64_t total = 0;
  for (const std::int64_t width : widths) total += width;
  const detail::Addressing host = buffer_of({rows, total}, kByte);
  detail::ListBuilder builder;
  std::int64_t column = 0;
  for (std::size_t i = 0; i < widths.size(); column += widths[i++]) {
    const detail::Addressing shard = buffer_of({rows, widths[i]}, kByte);
    builder.add_copy({rows, widths[i]}, {i, shard}, {0, 0}, {0, host}, {0, column});
  }
  return builder.take();
}

}  // namespace passes
