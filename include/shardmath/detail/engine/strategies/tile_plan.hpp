// SPDX-License-Identifier: Apache-2.0
// Finds out whether a band is rows of whole tiles, and which kernel streams them. See tiles.hpp.
//
// In the order of the tiled buffer, each loop goes on across the rows of the other buffer, or down
// them. The last that goes across is the one from tile to tile. For bf16 in T(8,128)(2,1):
//
//   2 down (a group), 128 across, 4 down | the tiles, across | the rows of tiles
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/program/program.hpp"
#include "shardmath/detail/lowering/footprint.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline std::int64_t in_bytes(const CopyEnd& end, std::int64_t units) {
  return end.is_packed ? units / 8 : units;
}

class TilePlanner {
 public:
  TilePlanner(Program& program, const Copy& copy, bool writes_tiles)
      : program_(program),
        copy_(copy),
        tiled_end_(writes_tiles ? copy.target : copy.source),
        rows_end_(writes_tiles ? copy.source : copy.target),
        in_tiles_(writes_tiles ? &Loop::target_stride : &Loop::source_stride),
        in_rows_(writes_tiles ? &Loop::source_stride : &Loop::target_stride) {
    plan_.writes_tiles = writes_tiles;
    add_loop({copy.run_elements, copy.source.element_stride, copy.target.element_stride});
    for (const Loop& loop : program.list.nest_of(copy).loops) add_loop(loop);
  }

  // Adds a plan to the program's, unless no kernel suits.
  SHARDMATH_DETAIL_COLD bool plan() {
    if (!find_tile() || !find_kernel() || !has_aligned_strides()) return false;
    if (!(plan_.writes_tiles ? plan_passes() : list_offsets())) return false;
    plan_.first_loop = static_cast<std::uint32_t>(program_.tile_loops.size());
    plan_.loop_count = static_cast<std::uint8_t>(loop_count_ - across_);
    program_.tile_loops.append({loops_ + across_, loop_count_ - across_});
    program_.tile_plans.push_back(plan_);
    return true;
  }

 private:
  // Keeps them in the order of the tiled buffer.
  void add_loop(const Loop& loop) {
    if (loop.count == 1) return;
    std::size_t place = loop_count_++;
    for (; place > 0 && magnitude(loops_[place - 1].*in_tiles_) > magnitude(loop.*in_tiles_);
         --place)
      loops_[place] = loops_[place - 1];
    loops_[place] = loop;
  }

  // Finds the loop from tile to tile, and the shape of what comes before it.
  bool find_tile() {
    TileShape& shape = plan_.shape;
    std::int64_t size = tiled_end_.element_stride;
    std::int64_t width = rows_end_.element_stride;
    std::int64_t row_count = 1;
    for (std::size_t i = 0; i < loop_count_ && loops_[i].*in_tiles_ == size; ++i) {
      const Loop& loop = loops_[i];
      goes_down_[i] = loop.*in_rows_ != width;
      if (goes_down_[i]) {
        if (row_count == 1) shape.pitch = loop.*in_rows_;
        if (loop.*in_rows_ != advanced(0, row_count, shape.pitch)) break;
        row_count *= loop.count;
        if (row_count > to_int64(kMaxTileRows)) break;
      } else {
        if (i > 0 && !goes_down_[i - 1]) break;
        across_ = i;
        shape.row_count = row_count;
        width *= loop.count;
      }
      size *= loop.count;
    }
    // Each row must be long beside the cost of starting it, and the tiles must start on bytes.
    const Span<Loop> outer_loops(loops_ + across_ + 1, loop_count_ - across_ - 1);
    return shape.row_count > 1 &&
           in_bytes(rows_end_, width) >= program_.engine.tuning.block_bytes / 8 &&
           (!tiled_end_.is_packed || is_whole_bytes(tiled_end_.offset, 0, outer_loops, in_tiles_));
  }

  // Null if there are none. `ways` is the number of rows in a group.
  const TileKernels* kernels_for(std::int64_t ways) const {
    const MovingTileKernels& moving = *program_.engine.further.tiles;
    if (copy_.operation == Operation::kMove) return &moving.bytes[ways / 2];
    if (copy_.operation == Operation::kConvert) {
      const ConvertStreams* const streams = program_.list.converter.streams;
      return streams != nullptr && ways == 1 ? &streams->tiles : nullptr;
    }
    if (!tiled_end_.is_packed || tiled_end_.element_stride != 4 || ways != 8) return nullptr;
    return rows_end_.is_packed ? &moving.packed_nibbles : &moving.nibbles_in_bytes;
  }

  // Leaves the loops that go from step to step in a tile, from first_step_ up to across_.
  bool find_kernel() {
    // A move's elements are bytes, so a cell of two takes a loop of its own.
    const std::size_t down = goes_down_[0] ? 0 : 1;
    const Loop& first_down = loops_[down];
    const bool interleaves =
        !goes_down_[down + 1] && loops_[down + 1].*in_tiles_ == (tiled_end_.is_packed ? 32 : 4);
    const std::int64_t ways = interleaves ? first_down.count : 1;
    const TileKernels* const kernels = kernels_for(ways);
    if (kernels == nullptr) return false;
    const TileKernel kernel = plan_.writes_tiles ? kernels->to_tiles : kernels->from_tiles;
    plan_.stream = kernel.stream;
    first_step_ = interleaves ? down + 1 : 0;
    if (plan_.stream == nullptr || goes_down_[first_step_]) return false;
    // Where a tile is one group, its columns go straight on into the next tile's.
    if (first_step_ == across_ && !split_into_tiles()) return false;

    Loop& steps = loops_[first_step_];
    const std::int64_t step_size = kernel.step_elements * rows_end_.element_stride;
    if (steps.count * (steps.*in_rows_) % step_size != 0) return false;
    steps = in_steps_of(steps, step_size / (steps.*in_rows_));
    plan_.shape.tile_bytes = in_bytes(tiled_end_, loops_[across_].*in_tiles_);
    plan_.shape.row_bytes = in_bytes(rows_end_, loops_[across_].*in_rows_);
    return plan_.shape.tile_bytes <= kMaxBlockBytes;
  }

  static Loop in_steps_of(const Loop& loop, std::int64_t turns) {
    return {loop.count / turns, loop.source_stride * turns, loop.target_stride * turns};
  }

  bool split_into_tiles() {
    constexpr std::int64_t kTileColumns = 128;
    plan_.tail_columns = loops_[across_].count % kTileColumns;
    const bool takes_a_tail = plan_.writes_tiles || rows_end_.is_packed;
    if (loops_[across_].count < kTileColumns || (plan_.tail_columns > 0 && !takes_a_tail))
      return false;
    const Loop tiles = in_steps_of(loops_[across_], kTileColumns);
    loops_[across_++].count = kTileColumns;
    for (std::size_t i = loop_count_++; i > across_; --i) loops_[i] = loops_[i - 1];
    loops_[across_] = tiles;
    return true;
  }

  // Tiles are streamed a lane at a time, and a conversion gives whole elements.
  bool has_aligned_strides() {
    plan_.target_alignment_bytes = plan_.writes_tiles ? kLaneBytes
                                   : copy_.operation == Operation::kConvert
                                       ? copy_.target.element_stride
                                       : 1;
    std::int64_t strides = 0;
    for (std::size_t i = first_step_; i < loop_count_; ++i) strides |= loops_[i].target_stride;
    return in_bytes(copy_.target, strides) % plan_.target_alignment_bytes == 0;
  }

  // Blocks stream those straight from the source too. They lose only where the rows are long.
  bool has_long_runs() const {
    return copy_.operation == Operation::kMove && copy_.run_elements >= 4 * kLineBytes;
  }

  // Of one row, along all the tiles.
  std::int64_t whole_row_bytes() const { return loops_[across_].count * plan_.shape.row_bytes; }

  bool plan_passes() {
    constexpr std::int64_t kPassRows = 8;
    constexpr std::int64_t kLeastPassBytes = 1024;
    const TileShape& shape = plan_.shape;
    if (has_long_runs() && whole_row_bytes() < program_.engine.tuning.block_bytes / 2) return false;
    Loop loops[3] = {{1, 0, 0}, {1, 0, 0}, {1, 0, 0}};
    const std::size_t first = loops_[first_step_].count == 1 ? first_step_ + 1 : first_step_;
    if (across_ - first > 3) return false;
    for (std::size_t i = first; i < across_; ++i) {
      loops[i - first] = {loops_[i].count, in_bytes(rows_end_, loops_[i].source_stride),
                          in_bytes(tiled_end_, loops_[i].target_stride)};
    }
    const std::int64_t pass_count = shape.row_count / kPassRows;
    if (across_ - first == 2 && pass_count > 1 && loops[1].count % pass_count == 0 &&
        shape.tile_bytes >= pass_count * kLeastPassBytes) {
      loops[2] = in_steps_of(loops[1], loops[1].count / pass_count);
      loops[1].count /= pass_count;
    }
    const std::int64_t pass_rows = shape.row_count / loops[2].count;
    plan_.shape.to = {
        {loops[0], loops[1]}, loops[2], program_.engine.tuning.tile_ahead_bytes / pass_rows};
    return pass_rows <= 2 * kPassRows && program_.engine.tuning.tile_ahead_bytes > 0;
  }

  bool plan_plain_tiles() {
    TileShape& shape = plan_.shape;
    plan_.stream = program_.engine.further.tiles->from_plain_tiles;
    shape.from.block_tiles = ceil_div(SpreadPrefetches::kPlaceBytes, shape.tile_bytes);
    const Tuning& tuning = program_.engine.tuning;
    return SpreadPrefetches::suit(tuning, program_.size_bytes) &&
           shape.row_bytes == copy_.run_elements && shape.row_bytes % kLineBytes == 0 &&
           whole_row_bytes() >= tuning.block_bytes;
  }

  bool list_offsets() {
    TileShape& shape = plan_.shape;
    if (has_long_runs()) return plan_plain_tiles();
    // The kernel for packed rows takes one group.
    if (rows_end_.is_packed && across_ > first_step_ + 1) return false;
    const std::int64_t range_bytes =
        program_.engine.tuning.target_range_bytes / (shape.row_count > 16 ? 2 : 1);
    const std::int64_t tiled_row_bytes = shape.tile_bytes / shape.row_count;
    shape.from.block_tiles = ceil_div(range_bytes, tiled_row_bytes);
    if ((shape.row_bytes | tiled_row_bytes) % kLineBytes != 0 ||
        shape.row_count * shape.scratch_pitch_bytes() > kMaxBlockBytes) {
      return false;
    }
    std::size_t group_count = 1;
    std::size_t step_count = 1;
    for (std::size_t i = first_step_; i <= across_; ++i) {
      const bool goes_down = i < across_ && goes_down_[i];
      std::uint16_t* const offsets = goes_down ? shape.from.groups : shape.from.steps;
      std::size_t& count = goes_down ? group_count : step_count;
      const std::size_t before = count;
      count *= to_size(i < across_ ? loops_[i].count : shape.from.block_tiles);
      if (count > FromTiles::kMaxSteps) return false;
      for (std::size_t next = before; next < count; ++next) {
        offsets[next] = static_cast<std::uint16_t>(offsets[next - before] +
                                                   in_bytes(tiled_end_, loops_[i].source_stride));
      }
    }
    return true;
  }

  Program& program_;
  const Copy& copy_;
  const CopyEnd& tiled_end_;
  const CopyEnd& rows_end_;
  std::int64_t Loop::*in_tiles_;
  std::int64_t Loop::*in_rows_;
  TilePlan plan_ = {};
  // With the run as one of them, and room to split another.
  Loop loops_[kMaxLoops + 2];
  bool goes_down_[kMaxLoops + 2] = {};
  std::size_t loop_count_ = 0;
  std::size_t first_step_ = 0;
  std::size_t across_ = 0;  // the loop from tile to tile
};

// Outside a panel, what follows a row is another band's. So short rows prefetch the next row of
// tiles instead.
inline void look_ahead_to_next_rows(TileShape& shape, Span<Loop> loops, const Copy& copy) {
  if (loops.size() > 1 && loops[0].count * shape.row_bytes < 4 * shape.to.ahead_bytes)
    shape.to.ahead_bytes = in_bytes(copy.source, loops[1].source_stride);
}

// Gives a band this strategy where it suits. Returns what it then needs of the workspace.
inline WorkspaceSize plan_tiles(Program& program, Band& band) {
  const Copy& copy = program.copy_of(program.strips_of(band)[0]);
  if (band.strip_count > 1 || copy.source.element_stride == 0) return {};
  if (!TilePlanner(program, copy, true).plan() && !TilePlanner(program, copy, false).plan())
    return {};
  band.past_cache = Strategy::kTiles;
  band.tile_plan = static_cast<std::uint32_t>(program.tile_plans.size() - 1);
  TilePlan& plan = program.tile_plans.back();
  WorkspaceSize size;
  if (plan.writes_tiles) {
    if (!band.is_in_panel()) look_ahead_to_next_rows(plan.shape, program.tile_loops_of(plan), copy);
    return size;
  }
  // Shares may meet at any tile, though the band's blocks might hold whole rows.
  if (copy.target.is_packed && !is_whole_bytes(copy.target.offset, plan.shape.pitch,
                                               program.tile_loops_of(plan), &Loop::target_stride))
    band.shares_bytes = true;
  size.seam_count = to_size(plan.shape.row_count);
  size.block_bytes = plan.shape.row_count * plan.shape.scratch_pitch_bytes();
  return size;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
