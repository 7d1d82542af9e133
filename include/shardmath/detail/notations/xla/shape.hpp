// SPDX-License-Identifier: Apache-2.0
// Compares, hashes and prints an XlaShape.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "shardmath/detail/notations/xla/comma_list.hpp"
#include "shardmath/detail/notations/xla/element_types.hpp"
#include "shardmath/detail/support/format_hash.hpp"
#include "shardmath/xla/shape.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// What follows the colon.
inline std::string layout_properties(const XlaShape& shape) {
  const BufferFormat& format = shape.format;
  std::string text = format.tiles.empty() ? "" : "T";
  for (const auto& tile : format.tiles) text += concat('(', between_commas(tile), ')');
  if (format.tail_multiple != 1) text += concat("L(", format.tail_multiple, ')');

  const Element element = shape.element;
  const std::int64_t slot_bits = !element.is_packed()          ? checked_multiply(element.size(), 8)
                                 : format.one_element_per_byte ? 8
                                                               : element.size();
  const XlaType* type = find_xla_type(shape.type_name);
  if (type == nullptr || slot_bits != type->usual_slot_bits()) text += concat("E(", slot_bits, ')');
  if (shape.memory_space != 0) text += concat("S(", shape.memory_space, ')');
  return text;
}

}  // namespace detail

SHARDMATH_DETAIL_API bool operator==(const XlaShape& a, const XlaShape& b) {
  return a.dims == b.dims && a.element == b.element && a.format == b.format && a.dtype == b.dtype &&
         a.type_name == b.type_name && a.dynamic_dims == b.dynamic_dims &&
         a.memory_space == b.memory_space;
}

SHARDMATH_DETAIL_API std::string to_string(const XlaShape& shape) {
  std::string text = shape.type_name + '[';
  std::vector<std::int64_t> order = shape.format.minor_to_major;
  for (std::size_t dim = 0; dim < shape.dims.size(); ++dim) {
    if (dim > 0) text += ',';
    for (const std::int64_t dynamic : shape.dynamic_dims) {
      if (dynamic == detail::to_int64(dim)) text += "<=";
    }
    text += std::to_string(shape.dims[dim]);
  }
  text += ']';
  const std::string properties = detail::layout_properties(shape);
  if (order.empty()) {
    if (properties.empty()) return text;
    for (std::size_t dim = shape.dims.size(); dim-- > 0;) order.push_back(detail::to_int64(dim));
  }
  return detail::concat(text, '{', detail::between_commas(order), properties.empty() ? "" : ":",
                        properties, '}');
}

SHARDMATH_NAMESPACE_END

SHARDMATH_DETAIL_API std::size_t std::hash<shardmath::XlaShape>::operator()(
    const shardmath::XlaShape& shape) const {
  shardmath::detail::Hasher hasher;
  for (const char letter : shape.type_name) hasher.add(letter);
  hasher.add(shape.dims).add(shape.element.size()).add(shape.memory_space);
  shardmath::detail::add_to_hash(hasher, shape.format);
  return hasher.value();
}
