// An array's shape and layout as XLA writes them: "bf16[512,250]{1,0:T(8,128)(2,1)}".
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardmath/detail/support/format_hash.hpp"
#include "shardmath/detail/support/text.hpp"
#include "shardmath/values/buffer_format.hpp"
#include "shardmath/values/dtype.hpp"

SHARDMATH_NAMESPACE_BEGIN

// `dims`, `element` and `format` are what a plan takes.
struct XlaShape {
  // A dynamic dim has its bound here.
  Dims dims;
  // What one slot of the buffer holds:
  //   s4          Element::bits(4), and the format has one_element_per_byte
  //   s4 E(4)     Element::bits(4), packed
  //   pred E(32)  Element::bytes(4)
  Element element = Element::bytes(1);
  // Its minor_to_major is empty if the text has no layout.
  BufferFormat format;
  // For a Conversion. None if DType lacks the type, or E(n) gives its slots another size.
  std::optional<DType> dtype;
  // As in the text: "bf16", "c64".
  std::string type_name = "u8";
  // The numbers of the dims written as "<=3", in order.
  std::vector<std::int64_t> dynamic_dims;
  // S(n), which moves no element.
  std::int64_t memory_space = 0;

  friend bool operator==(const XlaShape& a, const XlaShape& b) {
    return a.dims == b.dims && a.element == b.element && a.format == b.format &&
           a.dtype == b.dtype && a.type_name == b.type_name && a.dynamic_dims == b.dynamic_dims &&
           a.memory_space == b.memory_space;
  }
  friend bool operator!=(const XlaShape& a, const XlaShape& b) { return !(a == b); }
};

namespace detail {

struct XlaType {
  std::string_view name;
  std::int64_t size_bits;

  // Without E(n).
  constexpr std::int64_t usual_slot_bits() const { return round_up(size_bits, 8); }
};

inline constexpr XlaType kXlaTypes[] = {
    {"pred", 8},      {"s1", 1},           {"s2", 2},         {"s4", 4},       {"s8", 8},
    {"s16", 16},      {"s32", 32},         {"s64", 64},       {"u1", 1},       {"u2", 2},
    {"u4", 4},        {"u8", 8},           {"u16", 16},       {"u32", 32},     {"u64", 64},
    {"f16", 16},      {"bf16", 16},        {"f32", 32},       {"f64", 64},     {"c64", 64},
    {"c128", 128},    {"f4e2m1fn", 4},     {"f6e2m3fn", 6},   {"f6e3m2fn", 6}, {"f8e3m4", 8},
    {"f8e4m3", 8},    {"f8e4m3fn", 8},     {"f8e4m3fnuz", 8}, {"f8e5m2", 8},   {"f8e5m2fnuz", 8},
    {"f8e8m0fnu", 8}, {"f8e4m3b11fnuz", 8}};

// Null if XLA has no element type of that name.
inline const XlaType* find_xla_type(std::string_view name) {
  for (const XlaType& type : kXlaTypes) {
    if (type.name == name) return &type;
  }
  return nullptr;
}

inline std::string between_commas(DimsView values) {
  std::string text;
  for (const std::int64_t value : values) text += concat(text.empty() ? "" : ",", value);
  return text;
}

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

// XLA's text, which parse_xla_shape reads back as an equal shape. It has no way to show a format's
// byte_strides or paging.
inline std::string to_string(const XlaShape& shape) {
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

template <>
struct std::hash<shardmath::XlaShape> {
  std::size_t operator()(const shardmath::XlaShape& shape) const {
    shardmath::detail::Hasher hasher;
    for (const char letter : shape.type_name) hasher.add(letter);
    hasher.add(shape.dims).add(shape.element.size()).add(shape.memory_space);
    shardmath::detail::add_to_hash(hasher, shape.format);
    return hasher.value();
  }
};
