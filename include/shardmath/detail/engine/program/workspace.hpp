// SPDX-License-Identifier: Apache-2.0
// What one thread keeps on its stack during a run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "shardmath/detail/engine/program/program.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// How a run treats the caches, which depends on its size in all.
struct CachePolicy {
  const StreamKernels* streams = nullptr;  // null for ordinary stores
  Prefetch prefetch = Prefetch::kNone;
  bool streams_in_order = true;     // see Tuning
  bool spreads_prefetches = false;  // see Tuning; only with streams

  bool is_cached() const { return streams == nullptr && prefetch == Prefetch::kNone; }
};

// One thread's part of some work, from `begin` to `end` of its `size`.
struct Share {
  std::int64_t begin;
  std::int64_t end;
  std::int64_t size;

  bool is_whole() const { return begin <= 0 && end >= size; }

  // The same part of `count` equal items that make up the work. Neighbouring shares agree on the
  // edge.
  SHARDMATH_DETAIL_NOINLINE Share of_items(std::int64_t count) const {
    if (is_whole()) return {0, count, count};
    // In integers, since threads may differ in their rounding modes. The unit keeps it in range.
    const std::int64_t unit = (size >> 30) + 1;
    const auto in_units = [unit](std::int64_t amount) { return unit > 1 ? amount / unit : amount; };
    const std::int64_t whole = in_units(size);
    const std::int64_t each = count / whole;
    const std::int64_t rest = count % whole;
    const auto scaled = [&](std::int64_t edge) {
      if (edge <= 0 || edge >= size) return edge <= 0 ? 0 : count;
      return each * in_units(edge) + (rest > 0 ? rest * in_units(edge) / whole : 0);
    };
    return {scaled(begin), scaled(end), count};
  }
};

// Where a block's strips start. Cursor 0 is always 0; the sources follow it, and then the targets.
struct Cursors {
  Address* addresses;
  std::uint8_t* bits;  // within that byte, for packed elements

  static std::size_t source(std::size_t strip) { return 1 + strip; }
  static std::size_t target(std::size_t strip, const Band& band) {
    return 1 + band.strip_count + strip;
  }
};

// A few calls that each move a matrix of a block. Each end is an address added to a cursor.
struct Action {
  enum class Kind : std::uint8_t { kKernel, kReadElements, kMoveBits };

  // Visits the offsets of each call in the source and in the target.
  template <class Visit>
  SHARDMATH_DETAIL_ALWAYS_INLINE void for_each_call(Visit visit) const {
    for (std::int64_t j = 0; j < fourth.count; ++j) {
      for (std::int64_t i = 0; i < third.count; ++i) {
        visit(i * third.source_stride + j * fourth.source_stride,
              i * third.target_stride + j * fourth.target_stride);
      }
    }
  }

  Matrix matrix;  // in elements and units, unless it is a kernel's
  Loop third;
  Loop fourth;
  Kernel kernel;
  const Copy* copy;
  Address source;
  Address target;
  std::uint16_t source_cursor;
  std::uint16_t target_cursor;
  std::uint16_t column_cursor;  // the first of a transpose's columns, or 0 for Recipe::columns
  std::uint16_t range_end;      // after it, this many of the block's ranges can be streamed
  Kind kind;
};

// How to copy any block of one shape, given its cursors.
struct Recipe {
  const Program* program;  // null until it is written
  const Band* band;
  std::int64_t counts[kBlockLoops];

  bool is_streamed;
  bool is_assembled;          // it is streamed, and its source already lies as scratch would
  bool packs;                 // see BlockPlan; a transpose of nibbles need not
  std::int64_t packed_count;  // its elements, if it is streamed and packed
  Action* actions;
  std::size_t action_count;
  Address* columns;
  TargetRange* ranges;  // if it is streamed
  std::size_t range_count;
  // Where the source's lanes lie from the first strip's cursor, in the target's order. They are
  // listed when first needed, for strips that lie as far from that cursor as `columns` then says.
  Address* lanes;
  bool has_listed_lanes;
  std::int64_t* prefetches;
  std::size_t prefetch_count;
  std::size_t prefetches_per_call;       // those that are issued while the block is put together
  std::size_t prefetch_count_with_ends;  // the lines that the target's ranges share with others
};

struct Workspace {
  // Points its parts into memory from `start` on, and returns how much that takes.
  SHARDMATH_DETAIL_NOINLINE std::size_t lay_out(Address start, const WorkspaceSize& size,
                                                CachePolicy cache_policy) {
    policy = cache_policy;
    Address next = (start + kLineBytes - 1) & ~Address{kLineBytes - 1};
    const Address first = next;
    const auto take = [&next](auto*& items, std::size_t count) {
      items =
          static_cast<std::remove_reference_t<decltype(items)>>(static_cast<void*>(byte_at(next)));
      next += (count * sizeof(*items) + 7) / 8 * 8;
    };
    const bool uses_scratch =
        policy.streams != nullptr || size.has_crowded_band || size.has_elementwise_copy;
    block_bytes = to_size(round_up(size.block_bytes, kLineBytes));
    const std::size_t block_lines = size.strip_count > 0 ? block_bytes / kLineBytes : 0;
    const std::size_t cursor_count = 1 + 2 * size.strip_count;
    seam_count = policy.streams != nullptr ? size.seam_count : 0;
    take(assembled, uses_scratch ? block_bytes : 0);
    take(converted, size.has_elementwise_copy ? block_bytes : 0);
    take(unpacked, size.has_elementwise_copy ? block_bytes : 0);
    take(seams, seam_count);
    take(steps, cursor_count);
    most_prefetches = policy.prefetch != Prefetch::kNone ? 2 * block_lines + size.strip_count : 0;
    for (Cursors& block : cursors) {
      take(block.addresses, cursor_count);
      take(block.bits, cursor_count);
    }
    // A run that prefetches knows two blocks at once. More recipes only save writing them again.
    constexpr Address kAmpleBytes = 80 << 10;
    const std::size_t least_count = most_prefetches > 0 ? 2 : 1;
    const std::size_t most_count = size.recipe_count > 2 ? size.recipe_count : least_count;
    for (recipe_count = 0;
         recipe_count < (next - first < kAmpleBytes ? most_count : least_count);) {
      Recipe& recipe = recipes[recipe_count++];
      recipe.program = nullptr;
      take(recipe.actions, size.action_count);
      take(recipe.columns, size.column_count);
      take(recipe.ranges, policy.streams != nullptr ? block_lines : 0);
      take(recipe.lanes, policy.streams != nullptr ? to_size(size.lane_count) : 0);
      take(recipe.prefetches, most_prefetches);
    }
    return next - first + kLineBytes;
  }

  CachePolicy policy;
  // Each of the three has room for the largest block.
  std::size_t block_bytes;
  std::byte* assembled;
  std::byte* converted;
  std::byte* unpacked;
  Seam* seams;
  std::size_t seam_count;
  std::size_t most_prefetches;
  std::int64_t* steps;  // of each cursor, from one block to the next
  Cursors cursors[2];
  Recipe recipes[kMaxRecipes];
  std::size_t recipe_count;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
