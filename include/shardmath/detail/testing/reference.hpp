// SPDX-License-Identifier: Apache-2.0
// Defines the reference for each kind of plan: which buffers its Move reads and writes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "shardmath/detail/testing/reference_parts.hpp"
#include "shardmath/detail/testing/support.hpp"
#include "shardmath/testing/reference.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::naive {

inline Box window_of(const Layout& layout, const HostOptions& options) {
  return options.window.value_or(Box(Dims::filled(layout.rank(), 0), layout.shape()));
}

inline bool holds_last_element(BoxView window, DimsView shape) {
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (window.offset[dim] + window.extent[dim] != shape[dim]) return false;
  }
  return product(window.extent) > 0 || product(shape) == 0;
}

inline bool is_addressable(const Shard& shard, const HostOptions& options) {
  const auto& devices = options.addressable_devices;
  return !devices || std::count(devices->begin(), devices->end(), shard.device) > 0;
}

inline std::optional<Paging> paging_of(const ShardFormats& shards) {
  return shards.formats.empty() ? std::nullopt : shards.formats[0].paging;
}

inline std::optional<Paging> paging_of(const HostOptions& options) {
  return options.host.paging ? options.host.paging : paging_of(options.shards);
}

// The preferred replica first, and then the others from the lowest.
inline void read_shards(Move& move, const Layout& layout, Element element, SourceBuffers shards,
                        const GatherOptions& options) {
  std::int64_t last_replica = 0;
  for (const Shard& shard : layout.shards()) last_replica = larger(last_replica, shard.replica);
  for (std::int64_t turn = -1; turn <= last_replica; ++turn) {
    if (turn == options.preferred_replica && turn >= 0) continue;
    for (std::size_t i = 0; i < shards.size(); ++i) {
      const Shard& shard = layout.shards()[i];
      if (shard.replica != (turn < 0 ? options.preferred_replica : turn)) continue;
      if (!is_addressable(shard, options)) continue;
      move.read(holding_of_shard(shard, element, options.shards, i), shards[i]);
    }
  }
}

}  // namespace detail::naive

namespace testing {

SHARDMATH_DETAIL_KIT_API std::size_t reference_host_bytes(const Layout& layout, Element element,
                                                          const HostOptions& options) {
  const Box window = detail::naive::window_of(layout, options);
  return detail::naive::Array(window.extent, element, options.host).size_bytes();
}

SHARDMATH_DETAIL_KIT_API std::size_t reference_shard_bytes(const Layout& layout, Element element,
                                                           std::size_t shard,
                                                           const ShardFormats& formats) {
  return detail::naive::holding_of_shard(layout.shards()[shard], element, formats, shard)
      .array.size_bytes();
}

SHARDMATH_DETAIL_KIT_API std::size_t reference_buffer_bytes(const IntegerList& shape,
                                                            Element element,
                                                            const BufferFormat& format) {
  return detail::naive::Array(shape, element, format).size_bytes();
}

SHARDMATH_DETAIL_KIT_API void reference_gather(const Layout& layout,
                                               const ElementOrConversion& types,
                                               SourceBuffers shards, Bytes host,
                                               const GatherOptions& options,
                                               const ReferencePages& pages) {
  using namespace detail::naive;
  const Box window = window_of(layout, options);
  Move move(types, window, Padding::zero(), paging_of(options), pages);
  read_shards(move, layout, types.source_element(), shards, options);
  move.write(holding_of_box(window, types.target_element(), options.host), host,
             /*fills_holes=*/false);
}

SHARDMATH_DETAIL_KIT_API void reference_scatter(const Layout& layout,
                                                const ElementOrConversion& types, ConstBytes host,
                                                Span<Bytes> shards, const ScatterOptions& options,
                                                const ReferencePages& pages) {
  using namespace detail::naive;
  const Box window = window_of(layout, options);
  Move move(types, window, options.padding, paging_of(options), pages);
  move.read(holding_of_box(window, types.source_element(), options.host), host);
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const Shard& shard = layout.shards()[i];
    if (!is_addressable(shard, options)) continue;
    move.write(holding_of_shard(shard, types.target_element(), options.shards, i), shards[i],
               holds_last_element(window, layout.shape()));
  }
}

SHARDMATH_DETAIL_KIT_API void reference_reshard(const Layout& source, const Layout& target,
                                                const ElementOrConversion& types,
                                                SourceBuffers sources, Span<Bytes> targets,
                                                const ReshardOptions& options,
                                                const ReferencePages& pages) {
  using namespace detail::naive;
  Move move(types, {Dims::filled(source.rank(), 0), source.shape()}, options.padding,
            paging_of(paging_of(options.source) ? options.source : options.target), pages);
  GatherOptions reading;
  reading.shards = options.source;
  read_shards(move, source, types.source_element(), sources, reading);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const Shard& shard = target.shards()[i];
    if (options.rank && shard.placement.rank != *options.rank) continue;
    move.write(holding_of_shard(shard, types.target_element(), options.target, i), targets[i],
               /*fills_holes=*/true);
  }
}

SHARDMATH_DETAIL_KIT_API void reference_copy(const IntegerList& shape,
                                             const ElementOrConversion& types,
                                             const BufferFormat& source_format,
                                             const BufferFormat& target_format, ConstBytes source,
                                             Bytes target, const Padding& padding,
                                             const ReferencePages& pages) {
  using namespace detail::naive;
  const Box whole(Dims::filled(shape.size(), 0), DimsView(shape));
  Move move(types, whole, padding,
            source_format.paging ? source_format.paging : target_format.paging, pages);
  move.read(holding_of_box(whole, types.source_element(), source_format), source);
  move.write(holding_of_box(whole, types.target_element(), target_format), target,
             /*fills_holes=*/false);
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
