// SPDX-License-Identifier: Apache-2.0
// How the elements of a host buffer or a shard's buffer lie in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "shardmath/core/config.hpp"

SHARDMATH_NAMESPACE_BEGIN

// A buffer that is a pool of pages, each of which holds `page_extent` indices of one dim. A table,
// given later, says which page holds which. The shards of one side share that table, so their
// Paging may differ only in its stride. If both sides have pages, they must page the same dim.
struct Paging {
  std::int64_t dim = 0;
  std::int64_t page_extent = 0;
  std::int64_t page_count = 0;  // in the pool
  // From one page to the next. 0 for pages that lie end to end.
  std::int64_t page_stride_bytes = 0;

  friend constexpr bool operator==(const Paging& a, const Paging& b) {
    return a.dim == b.dim && a.page_extent == b.page_extent && a.page_count == b.page_count &&
           a.page_stride_bytes == b.page_stride_bytes;
  }
  friend constexpr bool operator!=(const Paging& a, const Paging& b) { return !(a == b); }
};

// Dense and row-major by default. Strides go with neither an order, tiles nor packed elements. A
// format is checked by the plan that uses it.
struct BufferFormat {
  // Negative strides are allowed, and in a buffer that is only read, zero ones. The buffer handed
  // to run() always starts at the array's lowest address.
  std::vector<std::int64_t> byte_strides;
  // XLA's dense layouts: the dims from fastest to slowest, so {0, 1} is column-major.
  std::vector<std::int64_t> minor_to_major;
  // For elements under a byte: each has a byte to itself, in the low bits, as in NumPy. The high
  // bits are ignored in packing, zero after unpacking, and kept between two such buffers.
  bool one_element_per_byte = false;
  // XLA's memory tiles, outermost first: T(8,128)(2,1) is {{8, 128}, {2, 1}}. Only the first may
  // pad, since XLA sizes a buffer by it alone. Later ones must divide the tile that they cut. A
  // format has at most 32 tile sizes.
  std::vector<std::vector<std::int64_t>> tiles = {};
  // XLA's L(n): a tiled buffer's number of slots is rounded up to a multiple of this.
  std::int64_t tail_multiple = 1;
  // With it, the other fields describe one page: the buffer's shape, with page_extent in that dim.
  std::optional<Paging> paging = {};
};

bool operator==(const BufferFormat& a, const BufferFormat& b);
inline bool operator!=(const BufferFormat& a, const BufferFormat& b) { return !(a == b); }

// The buffers of a layout's shards.
struct ShardFormats {
  // Whether a buffer has its shard's buffer_shape, or only its data_shape().
  bool padded = true;
  // None for the default, one for all shards, or one for each in shards() order.
  std::vector<BufferFormat> formats;

  friend bool operator==(const ShardFormats& a, const ShardFormats& b) {
    return a.padded == b.padded && a.formats == b.formats;
  }
  friend bool operator!=(const ShardFormats& a, const ShardFormats& b) { return !(a == b); }
};

struct ByteRange {
  std::int64_t offset_bytes = 0;
  std::int64_t size_bytes = 0;

  friend constexpr bool operator==(ByteRange a, ByteRange b) {
    return a.offset_bytes == b.offset_bytes && a.size_bytes == b.size_bytes;
  }
  friend constexpr bool operator!=(ByteRange a, ByteRange b) { return !(a == b); }
};

SHARDMATH_NAMESPACE_END
