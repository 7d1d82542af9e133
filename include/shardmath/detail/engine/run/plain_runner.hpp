// SPDX-License-Identifier: Apache-2.0
// Copies bands that gain nothing from blocks, one strip after another and straight to the target.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "shardmath/detail/engine/run/binding.hpp"
#include "shardmath/detail/engine/run/workspace.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// For a band that is_plain, in a run whose policy is.
SHARDMATH_DETAIL_NOINLINE inline void move_strips(const Program& program, const Band& band,
                                                  const Binding& binding) {
  for (const Strip& strip : program.strips_of(band)) {
    const Copy& copy = program.copy_of(strip);
    const std::byte* const source = binding.source(copy.source.buffer);
    std::byte* const target = binding.target(copy.target.buffer);
    Nest nest = program.list.nest_of(copy);
    const auto loop = [&](std::size_t i) {
      return i < nest.loops.size() ? nest.loops[i] : Loop{1, 0, 0};
    };
    const Matrix matrix{nest.run_elements, loop(0), loop(1)};
    for (std::size_t i = 0; i < 2 && !nest.loops.empty(); ++i) nest = nest.without_inner_loop();
    const Kernel move = program.engine.kernels->find_move(matrix.run_bytes);
    for_each_run(nest, [&](std::int64_t from, std::int64_t to) {
      move(matrix, address_of(source + from), address_of(target + to), nullptr);
    });
  }
}

// Goes through the table at each turn of `loop`. With a RunBytes of 0, for runs of any size.
template <std::size_t RunBytes>
void move_listed(Span<std::int64_t> table, Loop loop, Address source, Address target,
                 std::size_t run_bytes) {
  const std::size_t size = RunBytes > 0 ? RunBytes : run_bytes;
  // The last group overlaps the one before it, so that nothing is left over.
  constexpr std::size_t kGroup = 4;
  const auto move_group = [&](std::size_t first) {
    SHARDMATH_DETAIL_UNROLL(4)
    for (std::size_t i = 0; i < kGroup; ++i) {
      std::memcpy(byte_at(target) + (first + i) * size,
                  byte_at(moved(source, table.data()[first + i])), size);
    }
  };
  for (; loop.count > 0; --loop.count) {
    for (std::size_t first = 0; first < table.size() - kGroup; first += kGroup) move_group(first);
    move_group(table.size() - kGroup);
    source = moved(source, loop.source_stride);
    target = moved(target, loop.target_stride);
  }
}

// For Method::kTable. `share` is of the band's size_bytes.
SHARDMATH_DETAIL_NOINLINE inline void move_by_table(const Program& program, const Band& band,
                                                    const Binding& binding, Share share) {
  const Copy& copy = program.copy_of(program.strips_of(band)[0]);
  const Span<std::int64_t> table(program.source_offsets.data() + band.first_offset,
                                 band.offset_count);
  const std::size_t size = to_size(copy.run_elements);
  const auto move = size == 1   ? move_listed<1>
                    : size == 2 ? move_listed<2>
                    : size == 4 ? move_listed<4>
                    : size == 8 ? move_listed<8>
                                : move_listed<0>;
  Nest outer = program.list.nest_of(copy);
  outer.loops =
      outer.loops.subspan(band.block_loop_count, outer.loops.size() - band.block_loop_count);
  share = share.of_items(band.size_bytes, outer.run_count());
  const Address source = address_of(binding.source(copy.source.buffer));
  const Address target = address_of(binding.target(copy.target.buffer));
  const Loop loop = outer.loops[0];
  for_each_run(outer.without_inner_loop(), [&](std::int64_t from, std::int64_t to) {
    const std::int64_t first = larger<std::int64_t>(share.begin, 0);
    const std::int64_t count = smaller(share.end, loop.count) - first;
    share = {share.begin - loop.count, share.end - loop.count};
    if (count <= 0) return;
    move(table, {count, loop.source_stride, loop.target_stride},
         moved(source, from + first * loop.source_stride),
         moved(target, to + first * loop.target_stride), size);
  });
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
