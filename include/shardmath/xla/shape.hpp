// SPDX-License-Identifier: Apache-2.0
// An array's shape and layout in memory as XLA writes them, and Tenstorrent's tiles in those terms.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardmath/values/buffer_format.hpp"
#include "shardmath/values/dims.hpp"
#include "shardmath/values/element.hpp"
#include "shardmath/values/result.hpp"

SHARDMATH_NAMESPACE_BEGIN

// What text such as "bf16[512,250]{1,0:T(8,128)(2,1)}" says. `dims`, `element` and `format` are
// what a plan takes.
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
};

bool operator==(const XlaShape& a, const XlaShape& b);
inline bool operator!=(const XlaShape& a, const XlaShape& b) { return !(a == b); }

// Reads a shape as an HLO dump has it, with any of XLA's element types. What it was printed with is
// skipped, such as "Shape: " or the rest of an instruction. It drops what moves no element: D(..),
// #(..), *(..), T(), and L(n) without a tile.
//
// Malformed text is kParse, as is text with two different shapes. Tuples, '?', '*' in a tile,
// SC(..), P(..) and M(n) are kUnsupported. It also refuses a zero tile, L(0), a later tile that
// does not divide what it splits, a dim named twice, and more than 2^62 bytes.
Result<XlaShape> parse_xla_shape(std::string_view text);

// XLA's text, which parse_xla_shape reads back as an equal shape. It has no way to show a format's
// byte_strides or paging.
std::string to_string(const XlaShape& shape);

// The BufferFormat::tiles of ttnn's TILE_LAYOUT with Tile([height, width], transposed). A tile is
// stored as faces of up to 16x16, so the usual one is T(32,32)(16,16). No tiles describe bfloat8_b
// and bfloat4_b, which share exponents between elements.
//
// Refuses a height other than 1, 2, 4, 8, 16 or 32, and a width other than 16 or 32. A transposed
// tile other than 32x32 or 16x32 is kUnsupported.
Result<std::vector<std::vector<std::int64_t>>> tenstorrent_tiles(std::int64_t height = 32,
                                                                 std::int64_t width = 32,
                                                                 bool transposed = false);

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::XlaShape> {
  std::size_t operator()(const shardmath::XlaShape& shape) const;
};
