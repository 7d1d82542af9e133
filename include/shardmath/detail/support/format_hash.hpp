// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstdint>
#include <vector>

#include "shardmath/detail/support/hash.hpp"
#include "shardmath/values/buffer_format.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline void add_to_hash(Hasher& hasher, const BufferFormat& format) {
  hasher.add(format.byte_strides).add(format.minor_to_major).add(format.one_element_per_byte);
  for (const std::vector<std::int64_t>& tile : format.tiles) hasher.add(tile);
  hasher.add(format.tail_multiple);
  if (!format.paging) return;
  const Paging& paging = *format.paging;
  hasher.add(paging.dim).add(paging.page_extent).add(paging.page_count);
  hasher.add(paging.page_stride_bytes);
}

inline void add_to_hash(Hasher& hasher, const ShardFormats& shards) {
  hasher.add(shards.padded);
  for (const BufferFormat& format : shards.formats) add_to_hash(hasher, format);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
