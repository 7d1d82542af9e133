// SPDX-License-Identifier: Apache-2.0
// Groups the bands of a large program into panels.
//
//   host   | a a a a' | b b b b' |   one row of tiles: turn 0
//          | a a a a' | b b b b' |   turn 1
//
// The tiled shards a and b each have a band of whole tiles and one of edge tiles, as their loops
// differ. Copied one after another, the four would each visit the pages of every row, and share a
// cache line at both ends of it. In a panel they take turns at their outermost loop, so the host's
// buffer is visited once, in order. That gains up to a third.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/find_bands.hpp"
#include "shardmath/detail/lowering/footprint.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

class PanelFinder {
 public:
  explicit PanelFinder(Program& program) : program_(program), bands_(program.bands) {}

  // Moves the bands of each panel together, in the order of the buffer that they share.
  SHARDMATH_DETAIL_COLD void find() {
    for (std::size_t first = 0, end = 0; first < bands_.size(); first = end) {
      end = first + 1;
      const Loop* const turns = turns_of(bands_[first]);
      if (turns == nullptr) continue;
      std::size_t shape_count = 1;
      for (std::size_t next = end; next < smaller(first + kReach, bands_.size()); ++next) {
        const Band band = bands_[next];
        if (distance(bands_[first], band) == kApart) continue;
        if (is_new_shape(band, first, end)) {
          if (shape_count == kMaxRecipes / kRecipesPerShape) continue;
          ++shape_count;
        }
        std::size_t place = next;
        for (; place > end || (place > first && distance(bands_[place - 1], band) < 0); --place)
          bands_[place] = bands_[place - 1];
        bands_[place] = band;
        ++end;
      }
      if (end == first + 1) continue;
      program_.has_a_panel = true;
      std::size_t& recipe_count = program_.workspace.recipe_count;
      recipe_count = larger(recipe_count, kRecipesPerShape * shape_count);
      for (std::size_t i = first; i < end; ++i)
        bands_[i].panel = {turns->count, static_cast<std::uint8_t>(end - first)};
    }
  }

 private:
  static constexpr std::size_t kReach = 64;  // in bands, which keeps the search linear
  static constexpr std::int64_t kApart = INT64_MAX;
  // One for whole blocks, and one for the last. Writing them anew at each turn would cost more than
  // the panel gains.
  static constexpr std::size_t kRecipesPerShape = 2;

  bool is_new_shape(const Band& band, std::size_t first, std::size_t end) const {
    while (first != end && !are_alike(program_, bands_[first], band)) ++first;
    return first == end;
  }

  const Copy& leader_of(const Band& band) const {
    return program_.copy_of(program_.strips[band.first_strip]);
  }

  // The loop that is outermost on both sides. Null unless the runs are short, and a turn of it
  // spans enough to repay starting it.
  SHARDMATH_DETAIL_NOINLINE const Loop* turns_of(const Band& band) const {
    const Copy& copy = leader_of(band);
    const Tuning& tuning = program_.engine.tuning;
    if (copy.loop_count < 2 || !writes_whole_bytes(program_.list, copy) ||
        copy.run_elements * scratch_element_bytes(copy) >= tuning.long_run_bytes) {
      return nullptr;
    }
    const Loop* const loops = program_.loops_of(copy);
    const Loop* const outermost = loops + copy.loop_count - 1;
    for (const Loop* loop = loops; loop != outermost; ++loop) {
      if (magnitude(loop->source_stride) > outermost->source_stride) return nullptr;
    }
    const std::int64_t span_bytes =
        smaller(outermost->source_stride / (copy.source.is_packed ? 8 : 1),
                outermost->target_stride / (copy.target.is_packed ? 8 : 1));
    return span_bytes >= 4 * tuning.block_bytes ? outermost : nullptr;
  }

  // How far `b` starts after `a`, if they go through some buffer together. Otherwise kApart.
  SHARDMATH_DETAIL_NOINLINE std::int64_t distance(const Band& a, const Band& b) const {
    const Loop* const a_turns = turns_of(a);
    const Loop* const b_turns = turns_of(b);
    if (b_turns == nullptr || a_turns->count != b_turns->count) return kApart;
    const auto on = [&](CopyEnd Copy::*side, std::int64_t Loop::*stride) {
      const CopyEnd& from = leader_of(a).*side;
      const CopyEnd& to = leader_of(b).*side;
      const bool are_together = from.buffer == to.buffer && a_turns->*stride == b_turns->*stride &&
                                magnitude(to.offset - from.offset) < a_turns->*stride;
      return are_together ? to.offset - from.offset : kApart;
    };
    const std::int64_t in_target = on(&Copy::target, &Loop::target_stride);
    return in_target != kApart ? in_target : on(&Copy::source, &Loop::source_stride);
  }

  Program& program_;
  Vector<Band>& bands_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
