// SPDX-License-Identifier: Apache-2.0
// Generators of what buffers hold and how: elements, conversions, formats without pages, padding
// and contents.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "shardmath/layout/layout.hpp"
#include "shardmath/options/conversion.hpp"
#include "shardmath/options/padding.hpp"
#include "shardmath/testing/choices.hpp"
#include "shardmath/values/buffer_format.hpp"
#include "shardmath/values/integer_list.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

// Whole bytes, odd sizes among them, and with `allow_packed` also 4, 2 and 1 bits.
Element random_element(Choices& choices, bool allow_packed = true);

// Any that is built in, equal types included. Those between f32 and bf16 are the likeliest.
Conversion random_conversion(Choices& choices);

// An element of any size, or a built-in conversion.
ElementOrConversion random_types(Choices& choices);

// Dense, strided or tiled. `what` names the buffer in the description. With `is_read`, the format
// is for a buffer that is only read, and its elements may repeat.
BufferFormat random_format(Choices& choices, const IntegerList& shape, Element element,
                           const std::string& what, bool is_read = false);

// The same for a layout's shards: padded or not, with one format for them all or one for each.
ShardFormats random_shard_formats(Choices& choices, const Layout& layout, Element element,
                                  bool is_read = false);

// One format for buffers of all these shapes, which have one rank. It has any order, one to three
// levels of tiles, at times of more dims than that rank, and at times a tail. An empty list fails
// SHARDMATH_ASSERT.
BufferFormat random_tiled_format(Choices& choices, Span<Dims> shapes);

// Zero, kept, or one element of noise.
Padding random_padding(Choices& choices, Element element);

using Buffers = std::vector<std::vector<std::byte>>;

// One buffer of noise for each shard. None has a byte to spare, so a sanitizer sees any overrun.
Buffers random_shard_buffers(Choices& choices, const Layout& layout, Element element,
                             const ShardFormats& formats = {});

// Borrows the buffers, as the plans and the reference take them.
std::vector<Bytes> views_of(Buffers& buffers);

// Changes each byte that could lead a NaN of `type`, so that a source of noise holds none, whatever
// its format and alignment. Its conversion can then be compared bit for bit. Infinities go too.
void remove_nans(DType type, Bytes buffer);

}  // namespace testing
SHARDMATH_NAMESPACE_END
