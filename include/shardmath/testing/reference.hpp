// SPDX-License-Identifier: Apache-2.0
// The plans' work done one element at a time, sharing no code with them. These take the same
// arguments, which must be valid, and leave the same bytes, apart from which NaN a conversion
// gives. A conversion must be a built-in one.
//
// A target's padding is every slot that holds no data. It gets the Padding, or zeros in a gather:
// - A slot is written along with the nearest element, that at its index clamped to data_shape().
//   So not if that element is outside the window, or missing.
// - A tail, the padded end of a flat range and the spare bits of the last byte, which get zeros, go
//   with the last index of data_shape() or of the range.
// - Holes, the padding nearest to them and empty shards are written by every reshard, and by a
//   scatter whose window holds the tensor's last element.
// - If either side has pages, nothing is written outside [pages.skip, pages.extent) of the paged
//   dim, and no tail, padded end or spare bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "shardmath/options/conversion.hpp"
#include "shardmath/plans/gather.hpp"
#include "shardmath/plans/reshard.hpp"
#include "shardmath/plans/scatter.hpp"
#include "shardmath/values/integer_list.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

using shardmath::ElementOrConversion;

// What a paged plan's with_pages() is given. A side without pages has an empty table.
struct ReferencePages {
  std::vector<std::int64_t> source_table;
  std::vector<std::int64_t> target_table;
  std::int64_t extent = 0;
  std::int64_t skip = 0;
};

// The sizes of the host buffer, of one shard's, and of a buffer of any shape. `element` is that
// buffer's own, and a paged buffer is the whole pool.
std::size_t reference_host_bytes(const Layout& layout, Element element,
                                 const HostOptions& options = {});
std::size_t reference_shard_bytes(const Layout& layout, Element element, std::size_t shard,
                                  const ShardFormats& formats = {});
std::size_t reference_buffer_bytes(const IntegerList& shape, Element element,
                                   const BufferFormat& format = {});

// What plan_gather does. Reads the preferred replica even if the options ask to spread the reads.
void reference_gather(const Layout& layout, const ElementOrConversion& types, SourceBuffers shards,
                      Bytes host, const GatherOptions& options = {},
                      const ReferencePages& pages = {});

// What plan_scatter does.
void reference_scatter(const Layout& layout, const ElementOrConversion& types, ConstBytes host,
                       Span<Bytes> shards, const ScatterOptions& options = {},
                       const ReferencePages& pages = {});

// What plan_reshard does. Reads the lowest replica, where a plan reads the nearest, so give
// replicas equal data. What no source holds is left alone, as with allow_missing.
void reference_reshard(const Layout& source, const Layout& target, const ElementOrConversion& types,
                       SourceBuffers sources, Span<Bytes> targets,
                       const ReshardOptions& options = {}, const ReferencePages& pages = {});

// What plan_copy does.
void reference_copy(const IntegerList& shape, const ElementOrConversion& types,
                    const BufferFormat& source_format, const BufferFormat& target_format,
                    ConstBytes source, Bytes target, const Padding& padding = {},
                    const ReferencePages& pages = {});

}  // namespace testing
SHARDMATH_NAMESPACE_END
