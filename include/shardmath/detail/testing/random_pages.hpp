// SPDX-License-Identifier: Apache-2.0
// Draws paged formats, their tables, and layouts that can be paged.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "shardmath/detail/testing/draws.hpp"
#include "shardmath/detail/testing/random_formats.hpp"
#include "shardmath/detail/testing/random_tiles.hpp"
#include "shardmath/detail/testing/reference_array.hpp"
#include "shardmath/layout/from_boxes.hpp"
#include "shardmath/testing/random_pages.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

inline Dims with_dim(DimsView others, std::size_t dim, std::int64_t value) {
  std::vector<std::int64_t> values(others.begin(), others.end());
  values.insert(values.begin() + static_cast<std::ptrdiff_t>(dim), value);
  return DimsView(values);
}

}  // namespace detail

SHARDMATH_DETAIL_KIT_API Layout random_pageable_layout(Choices& choices, const IntegerList& shape,
                                                       std::size_t dim, RandomOptions options) {
  const DimsView dims = shape;
  SHARDMATH_ASSERT(dim < dims.size());
  Dims others;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (i != dim) others.push_back(dims[i]);
  }
  options.allow_flat_ranges = false;
  const Layout section = random_layout_of(choices, others, options);
  const std::int64_t padded_extent = dims[dim] + choices.pick({0, 0, 0, 1, 5});
  choices.note(detail::concat("with dim ", dim, " put in, padded to ", padded_extent));

  const auto stretched = [&](BoxView box) {
    return Box(detail::with_dim(box.offset, dim, 0), detail::with_dim(box.extent, dim, dims[dim]));
  };
  std::vector<ShardSpec> specs;
  for (const Shard& shard : section.shards()) {
    ShardSpec& spec = specs.emplace_back(shard.device, stretched(shard.box),
                                         detail::with_dim(shard.buffer_shape, dim, padded_extent));
    spec.placement = shard.placement;
    for (std::size_t i = 0; i < shard.piece_count(); ++i) {
      const Piece piece = shard.piece(i);
      spec.pieces.push_back({stretched(piece.box), detail::with_dim(piece.buffer_offset, dim, 0)});
    }
  }
  return *layout_from_boxes(dims, specs, {/*allow_gaps=*/false, section.values()});
}

SHARDMATH_DETAIL_KIT_API Paging random_paging(Choices& choices, std::size_t dim,
                                              std::int64_t longest_extent) {
  Paging paging;
  paging.dim = detail::to_int64(dim);
  paging.page_extent = choices.pick({1, 2, 4, 3, 6, 8, 16});
  const std::int64_t needed = detail::ceil_div(longest_extent, paging.page_extent);
  paging.page_count = detail::larger<std::int64_t>(needed + choices.size(0, 4), 1);
  choices.note(
      detail::concat(paging.page_count, " pages of ", paging.page_extent, " in dim ", dim));
  return paging;
}

SHARDMATH_DETAIL_KIT_API BufferFormat random_paged_format(Choices& choices, Span<Dims> shapes,
                                                          Element element, Paging paging) {
  SHARDMATH_ASSERT(!shapes.empty());
  std::vector<Dims> page_shapes(shapes.begin(), shapes.end());
  for (Dims& shape : page_shapes) shape[detail::to_size(paging.dim)] = paging.page_extent;
  BufferFormat format;
  if (choices.chance(30)) {
    format = random_tiled_format(choices, page_shapes);
  } else {
    format.minor_to_major = detail::random_minor_to_major(choices, shapes[0].size());
    choices.note(detail::describe_dense_format(format));
  }
  format.one_element_per_byte = element.is_packed() && choices.chance(30);
  if (format.one_element_per_byte) choices.note("one element per byte");

  std::size_t fewest_bytes = SIZE_MAX;
  std::size_t most_bytes = 0;
  for (const Dims& shape : page_shapes) {
    const std::size_t page_bytes = detail::naive::Array(shape, element, format).size_bytes();
    fewest_bytes = detail::smaller(fewest_bytes, page_bytes);
    most_bytes = detail::larger(most_bytes, page_bytes);
  }
  if (fewest_bytes > 0 && choices.chance(30)) {
    paging.page_stride_bytes = detail::to_int64(most_bytes) + choices.size(0, 70);
    choices.note(detail::concat("page stride ", paging.page_stride_bytes));
  }
  format.paging = paging;
  return format;
}

SHARDMATH_DETAIL_KIT_API std::vector<std::int64_t> random_page_table(Choices& choices,
                                                                     const Paging& paging,
                                                                     std::int64_t extent,
                                                                     bool is_read) {
  const std::int64_t needed = detail::ceil_div(extent, paging.page_extent);
  SHARDMATH_ASSERT(needed <= paging.page_count);
  const std::int64_t count =
      choices.chance(20) ? choices.integer(needed, paging.page_count) : needed;
  std::vector<std::int64_t> table;
  if (choices.chance(75)) {
    table = choices.distinct(count, paging.page_count);
  } else {
    const std::int64_t first = choices.integer(0, paging.page_count - count);
    for (std::int64_t i = 0; i < count; ++i) table.push_back(first + i);
  }
  if (is_read && count > 1 && choices.chance(20)) table[0] = table[choices.index(table.size())];
  choices.note(detail::concat("page table ", DimsView(table)));
  return table;
}

SHARDMATH_DETAIL_KIT_API PagedTensor random_paged_tensor(Choices& choices, RandomOptions options) {
  options.min_rank = detail::larger<std::size_t>(options.min_rank, 1);
  PagedTensor paged;
  paged.allow_skips = options.allow_skips;
  paged.shape = random_shape(choices, options);
  paged.dim = choices.index(paged.shape.size());
  const std::size_t paged_sides = choices.index(3);
  if (paged_sides != 1) paged.source = random_paging(choices, paged.dim, paged.shape[paged.dim]);
  if (paged_sides != 2) paged.target = random_paging(choices, paged.dim, paged.shape[paged.dim]);
  return paged;
}

SHARDMATH_DETAIL_KIT_API BufferFormat random_pool_format(Choices& choices, const IntegerList& shape,
                                                         Element element,
                                                         const std::optional<Paging>& paging,
                                                         bool is_read) {
  if (!paging) return random_format(choices, shape, element, "a buffer", is_read);
  Dims page_shape = DimsView(shape);
  page_shape[detail::to_size(paging->dim)] = paging->page_extent;
  if (!choices.chance(20)) return random_paged_format(choices, {page_shape}, element, *paging);
  BufferFormat strided = detail::random_untiled_format(choices, page_shape, element, "a page");
  strided.paging = paging;
  return strided;
}

SHARDMATH_DETAIL_KIT_API ShardFormats random_pool_formats(Choices& choices, const Layout& layout,
                                                          Element element,
                                                          const std::optional<Paging>& paging) {
  if (!paging) return random_shard_formats(choices, layout, element);
  ShardFormats shards;
  shards.padded = !choices.chance(25);
  if (!shards.padded) choices.note("unpadded buffers");
  const std::vector<Dims> shapes = detail::buffer_shapes(layout, shards.padded);
  if (!choices.chance(25)) {
    shards.formats.push_back(random_paged_format(choices, shapes, element, *paging));
    return shards;
  }
  for (const Dims& shape : shapes) {
    shards.formats.push_back(random_pool_format(choices, shape, element, paging));
  }
  return shards;
}

SHARDMATH_DETAIL_KIT_API ReferencePages random_request(Choices& choices, const PagedTensor& paged) {
  const std::int64_t longest = paged.shape[paged.dim];
  ReferencePages pages;
  pages.extent = longest - (choices.chance(50) ? choices.integer(0, longest) : 0);
  choices.note(detail::concat("the first ", pages.extent, " indices"));
  if (paged.source) {
    pages.source_table = random_page_table(choices, *paged.source, pages.extent, /*is_read=*/true);
  }
  if (paged.target) pages.target_table = random_page_table(choices, *paged.target, pages.extent);
  if (!paged.allow_skips || !choices.chance(40)) return pages;

  pages.skip = choices.integer(0, pages.extent);
  choices.note(detail::concat("but for the first ", pages.skip));
  if (!detail::random_flag(choices, "whose pages are -1", 50)) return pages;
  if (paged.source)
    std::fill_n(pages.source_table.begin(), pages.skip / paged.source->page_extent, -1);
  if (paged.target)
    std::fill_n(pages.target_table.begin(), pages.skip / paged.target->page_extent, -1);
  return pages;
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
