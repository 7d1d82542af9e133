// SPDX-License-Identifier: Apache-2.0
// Generators of paged formats, their tables, and layouts that can be paged.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "shardmath/testing/random_layouts.hpp"
#include "shardmath/testing/reference.hpp"
#include "shardmath/values/buffer_format.hpp"
#include "shardmath/values/element.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

// A layout of `shape` in which every shard spans `dim`. At times the buffers are padded along it.
// The other dims are cut by any notation, but never into flat ranges. A dim that the shape lacks
// fails SHARDMATH_ASSERT.
Layout random_pageable_layout(Choices& choices, const IntegerList& shape, std::size_t dim,
                              RandomOptions options = {});

// A pool of pages that lie end to end, with room for `longest_extent` indices of `dim`.
Paging random_paging(Choices& choices, std::size_t dim, std::int64_t longest_extent);

// One format with these pages for buffers of all these shapes. A page has any order, may be tiled,
// and at times lies apart from the next. All shards of a side need the same `paging`. An empty list
// fails SHARDMATH_ASSERT.
BufferFormat random_paged_format(Choices& choices, Span<Dims> shapes, Element element,
                                 Paging paging);

// Different pages for the first `extent` indices, at times in order and at times more than are
// needed. With `is_read`, the table is only read, and may name a page twice. An extent that the
// pool cannot hold fails SHARDMATH_ASSERT.
std::vector<std::int64_t> random_page_table(Choices& choices, const Paging& paging,
                                            std::int64_t extent, bool is_read = false);

// A tensor, the dim that is paged, and each side's pool if it has one.
struct PagedTensor {
  Dims shape;
  std::size_t dim = 0;
  std::optional<Paging> source;
  std::optional<Paging> target;
  bool allow_skips = false;
};

// Its rank is 1 or more, and at least one side has a pool.
PagedTensor random_paged_tensor(Choices& choices, RandomOptions options = {});

// A format for one buffer of a PagedTensor's side, with or without pages. Its pages may be strided.
BufferFormat random_pool_format(Choices& choices, const IntegerList& shape, Element element,
                                const std::optional<Paging>& paging, bool is_read = false);

// The same for all the shards of a layout.
ShardFormats random_pool_formats(Choices& choices, const Layout& layout, Element element,
                                 const std::optional<Paging>& paging);

// The tables, the extent and the skip of one request. Entries wholly before the skip may be -1.
ReferencePages random_request(Choices& choices, const PagedTensor& paged);

}  // namespace testing
SHARDMATH_NAMESPACE_END
