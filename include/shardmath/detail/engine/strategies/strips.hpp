// SPDX-License-Identifier: Apache-2.0
// The strategy for bands in the cache that gain nothing from any order: copy one strip after
// another, straight to the target.
//
//   a0 a1 a2 ... b0 b1 b2 ...      for two shards a and b
//
// It needs no workspace and works nothing out, so a copy of a few KiB takes a third of the time
// that it would in blocks. A small plan even lists its calls beforehand, which gains up to half.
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

// Of the two innermost loops.
inline Matrix matrix_of(const Nest& nest) {
  const auto loop = [&](std::size_t i) {
    return i < nest.loops.size() ? nest.loops[i] : Loop{1, 0, 0};
  };
  return {nest.run_elements, loop(0), loop(1)};
}

SHARDMATH_DETAIL_NOINLINE inline void copy_strip(const Nest& nest, Kernel move, Address source,
                                                 Address target) {
  const Matrix matrix = matrix_of(nest);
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

// Lists the calls that copy_strips would make for a small program, if they are all that it does.
inline void list_calls(Program& program) {
  constexpr std::int64_t kMostCalls = 64;
  if (to_int64(program.strips.size()) > kMostCalls) return;
  // Single runs have no loops to read, and a list would cost a plan that is used once a
  // thirtieth. They get one only where the copy pushes the plan out of the first cache.
  if (program.list.loops.empty() && program.size_bytes <= kSmallCopyBytes) return;
  for (const Band& band : program.bands) {
    if (band.in_cache != Strategy::kStrips) return;
  }
  program.calls.reserve(program.strips.size());
  for (const Strip& strip : program.strips) {
    const Copy& copy = program.copy_of(strip);
    Nest outer = program.nest_of(copy);
    const Matrix matrix = matrix_of(outer);
    for (int i = 0; i < 2 && !outer.loops.empty(); ++i) outer = outer.without_inner_loop();
    const std::int64_t count = outer.run_count();
    if (count > kMostCalls - to_int64(program.calls.size())) return program.calls.clear();
    for (std::int64_t i = 0; i < count; ++i) {
      const Nest first = outer.run_at(i);
      program.calls.push_back({matrix, strip.move, first.source_offset, first.target_offset,
                               copy.source.buffer, copy.target.buffer});
    }
  }
}

SHARDMATH_DETAIL_ALWAYS_INLINE void make_listed_calls(const Program& program, SourceBuffers sources,
                                                      Span<Bytes> targets) {
  for (const KernelCall& call : program.calls) {
    call.kernel(call.matrix, offset_by(address_of(sources[call.source].data()), call.source_offset),
                offset_by(address_of(targets[call.target].data()), call.target_offset), nullptr);
  }
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
