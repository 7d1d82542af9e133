// SPDX-License-Identifier: Apache-2.0
// The strategy for whole tiles past the cache: one kernel streams a row of them.
//
//   tiles   | a0 a1 a2 | b0 b1 b2 | ...     rows   a0 b0 ...     for tiles a and b of three rows
//                                                  a1 b1 ...
//
// A scatter reads a few rows side by side, and streams the tiles from registers. A gather reads the
// tiles in order, and puts a few hundred bytes of each row together in scratch. On Zen 1, that is
// 1.3 to 2 times as fast as blocks, which still take the edges.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/program/binding.hpp"
#include "shardmath/detail/engine/program/workspace.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Of the byte that holds the element at that offset, which is in the end's units.
inline Address address_in(const std::byte* buffer, const CopyEnd& end, std::int64_t offset) {
  return offset_by(address_of(buffer), end.is_packed ? offset >> 3 : offset);
}

inline bool can_stream_tiles(const Program& program, const Band& band, const Binding& binding) {
  const CopyEnd& target = program.copy_of(program.strips_of(band)[0]).target;
  const Address first = address_in(binding.target(target.buffer), target, target.offset);
  return first % to_size(program.tile_plans[band.tile_plan].target_alignment_bytes) == 0;
}

SHARDMATH_DETAIL_NOINLINE inline void stream_tiles(const Program& program, const Band& band,
                                                   const Binding& binding, Share share,
                                                   const Workspace& workspace) {
  const TilePlan& plan = program.tile_plans[band.tile_plan];
  const Copy& copy = program.copy_of(program.strips_of(band)[0]);
  const Span<Loop> loops = program.tile_loops_of(plan);
  const Nest tiles{copy.source.offset, copy.target.offset, 1, loops};
  share = share.of_items(tiles.run_count());
  for (std::int64_t tile = share.begin, count = 0; tile < share.end; tile += count) {
    const std::int64_t left_in_row = loops[0].count - tile % loops[0].count;
    count = smaller(left_in_row, share.end - tile);
    const std::int64_t tail_columns = count == left_in_row ? plan.tail_columns : 0;
    const Nest first = tiles.run_at(tile);
    const std::int64_t from = first.source_offset;
    const std::int64_t to = first.target_offset;
    const Address source = address_in(binding.source(copy.source.buffer), copy.source, from);
    const Address target = address_in(binding.target(copy.target.buffer), copy.target, to);
    const std::int64_t first_bit =
        ((copy.source.is_packed ? from : 0) | (copy.target.is_packed ? to : 0)) & 7;
    plan.stream({plan.shape, count, tail_columns, plan.writes_tiles ? target : source,
                 plan.writes_tiles ? source : target, first_bit, workspace.assembled,
                 workspace.seams});
  }
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
