// SPDX-License-Identifier: Apache-2.0
// The strategy for bands in the cache that gain nothing from any order: copy one strip after
// another, straight to the target.
//
//   a0 a1 a2 ... b0 b1 b2 ...      for two shards a and b
//
// It needs no workspace and works nothing out, so a copy of a few KiB takes a third of the time
// that it would in blocks.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/program/binding.hpp"
#include "shardmath/detail/engine/program/program.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Whether the band, which only moves, is so small or has such long runs that any order is as fast.
inline bool suits_strips(const Program& program, const Band& band,
                         std::int64_t shortest_run_bytes) {
  // So few runs are moved sooner than a block's recipe is written.
  constexpr std::int64_t kFewRuns = 512;
  const bool is_in_order =
      band.block.kernel == BlockKernel::kMoves && band.block.kernel_order[0] == 0;
  return shortest_run_bytes >= program.engine.tuning.long_run_bytes / 4 ||
         band.size_bytes <= shortest_run_bytes * kFewRuns ||
         (band.size_bytes <= 2 * kMaxBlockBytes && is_in_order);
}

SHARDMATH_DETAIL_NOINLINE inline void copy_strip(const Nest& nest, Kernel move, Address source,
                                                 Address target) {
  const auto loop = [&](std::size_t i) {
    return i < nest.loops.size() ? nest.loops[i] : Loop{1, 0, 0};
  };
  const Matrix matrix{nest.run_elements, loop(0), loop(1)};
  const auto move_matrix = [&](std::int64_t from, std::int64_t to) {
    move(matrix, offset_by(source, from), offset_by(target, to), nullptr);
  };
  if (nest.loops.size() <= 2) return move_matrix(nest.source_offset, nest.target_offset);
  for_each_run(nest.without_inner_loop().without_inner_loop(), move_matrix);
}

inline void copy_strips(const Program& program, const Band& band, const Binding& binding) {
  for (const Strip& strip : program.strips_of(band)) {
    const Copy& copy = program.copy_of(strip);
    SHARDMATH_DETAIL_DEBUG_ASSERT(copy.operation == Operation::kMove);
    const std::byte* const source = binding.source(copy.source.buffer);
    std::byte* const target = binding.target(copy.target.buffer);
    if (copy.loop_count == 0) {
      strip.move({copy.run_elements, {1, 0, 0}, {1, 0, 0}}, address_of(source + copy.source.offset),
                 address_of(target + copy.target.offset), nullptr);
    } else {
      copy_strip(program.nest_of(copy), strip.move, address_of(source), address_of(target));
    }
  }
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
