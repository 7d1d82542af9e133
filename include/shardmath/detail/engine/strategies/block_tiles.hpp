// SPDX-License-Identifier: Apache-2.0
// Blocks that are whole tiles. One kernel streams a whole row of them, with no list of actions and
// no table of prefetches.
//
//   tiles   | a0 a1 a2 | b0 b1 b2 | ...     rows   a0 b0 ...     for tiles a and b of three rows
//                                                  a1 b1 ...
//
// On Zen 1, that is 1.2 to 1.4 times as fast for a gather, and up to 1.8 times for a scatter into
// faces or 4-bit tiles.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/strategies/block_draft.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

class TileFinder : RecipeDraft {
 public:
  // The recipe has its ranges.
  explicit TileFinder(const RecipeDraft& draft) : RecipeDraft(draft) {}

  // Sets the recipe's tile_row, if it has one.
  SHARDMATH_DETAIL_COLD void find() {
    if (strips_.size() > 1 || block_.sweeps_source) return;
    if (!recipe_.packs && copy_.operation == Operation::kRepack && copy_.target.is_packed)
      return find_nibbles();
    const bool has_kernels = copy_.operation == Operation::kMove || converting() != nullptr;
    if (!has_kernels || !recipe_.is_streamed || recipe_.is_assembled) return;
    if (is_faces()) {
      set(TileRow::Kind::kToFaces, recipe_.counts[3] * loops_[3].source_stride,
          recipe_.counts[3] * loops_[3].target_stride);
    } else if (is_source_tiles()) {
      list_tile_offsets();
    }
  }

 private:
  void set(TileRow::Kind kind, std::int64_t source_step_bytes, std::int64_t target_step_bytes) {
    recipe_.tile_row.kind = kind;
    recipe_.tile_row.source_step_bytes = source_step_bytes;
    recipe_.tile_row.target_step_bytes = target_step_bytes;
  }

  // For a block that NibbleActions has taken.
  void find_nibbles() {
    const std::int64_t elements = recipe_.counts[block_.kernel_order[0]];
    if (block_.loop_count != 2 || elements % (2 * kLineBytes) != 0) return;
    if (!interleaves()) {
      set(TileRow::Kind::kFromNibbleTiles, 4 * elements, elements / 2);
    } else if (program_.engine.tuning.streams_transposed_columns) {
      set(TileRow::Kind::kToNibbleTiles, elements / 2, 4 * elements);
    }
  }

  const ConvertStreams* converting() const {
    return copy_.operation == Operation::kConvert ? program_.list.converter.streams : nullptr;
  }

  // Its loops are then the rows of a face, the faces across, the faces down, and the tiles.
  bool is_faces() const {
    return program_.engine.tuning.face_ahead_bytes > 0 && block_.loop_count == kBlockLoops &&
           recipe_.range_count == 1 && copy_.target_run() == step_bytes() &&
           loops_[1].source_stride == copy_.source_run() &&
           loops_[3].source_stride == recipe_.counts[1] * copy_.source_run();
  }

  bool is_source_tiles() const {
    const Ranges source(recipe_, loops_, &Loop::source_stride, block_.source_order,
                        copy_.source_run());
    return source.size == copy_.source_run() * repeats_ && recipe_.range_count > 1 &&
           recipe_.range_count <= smaller(TileOffsets::kMostCount, workspace_.seam_count) &&
           row_bytes() % kLineBytes == 0 &&
           row_bytes() <= to_int64(TileOffsets::kMostCount) * step_bytes();
  }

  void list_tile_offsets() {
    const std::int64_t ways = count_ways();
    if (ways == 0) return;
    for (std::int64_t i = 0; i * ways < to_int64(recipe_.range_count); ++i)
      recipe_.tile_row.offsets.groups[i] = source_offset(i * ways * row_bytes());
    for (std::int64_t i = 0; i * step_bytes() < row_bytes(); ++i)
      recipe_.tile_row.offsets.steps[i] = source_offset(i * step_bytes());
    recipe_.tile_row.stream = converting() != nullptr
                                  ? converting()->stream_tile_rows
                                  : workspace_.policy.streams->find_tile_stream(ways);
    set(TileRow::Kind::kFromTiles, copy_.source_run() * repeats_, row_bytes());
  }

  // Of the target.
  std::int64_t row_bytes() const { return recipe_.ranges[0].size_bytes; }
  std::int64_t step_bytes() const {
    return converting() != nullptr ? FaceJob::kRowElements * copy_.target.element_stride
                                   : kLineBytes / 2;
  }

  // Of the rows that a step reads together, or 0 if no step suits.
  std::int64_t count_ways() const {
    const std::int64_t run_bytes = copy_.target_run();
    if (run_bytes % step_bytes() == 0) return 1;
    if (converting() != nullptr || run_bytes > 2) return 0;
    const std::int64_t ways = 4 / run_bytes;
    const bool interleaves_rows = loops_[0].source_stride == 4 &&
                                  source_offset(row_bytes()) == run_bytes &&
                                  recipe_.counts[block_.source_order[0]] == ways;
    return interleaves_rows && loops_[0].target_stride == run_bytes &&
                   recipe_.counts[0] * run_bytes % step_bytes() == 0
               ? ways
               : 0;
  }

  // Of the element that lies that far into the block's ranges.
  std::uint16_t source_offset(std::int64_t target_bytes) const {
    std::int64_t index = target_bytes / copy_.target.element_stride;
    std::int64_t offset = index % copy_.run_elements * copy_.source.element_stride;
    index /= copy_.run_elements;
    for (std::size_t i = 0; i < block_.loop_count; index /= recipe_.counts[i++])
      offset += index % recipe_.counts[i] * loops_[i].source_stride;
    return static_cast<std::uint16_t>(offset);
  }

  const Copy& copy_ = copy_of(0);
  const Loop* const loops_ = loops_of(0);
};

// Whether the blocks from those cursors on, which lie `steps` apart, suit the recipe's tile_row.
inline bool is_tile_row(const Recipe& recipe, Cursors cursors, const std::int64_t* steps) {
  using Kind = TileRow::Kind;
  const TileRow& row = recipe.tile_row;
  const std::size_t source = Cursors::source(0);
  const std::size_t target = Cursors::target(0, *recipe.band);
  if (row.kind == Kind::kNone || steps[source] != row.source_step_bytes ||
      steps[target] != row.target_step_bytes)
    return false;
  if (row.kind == Kind::kFromTiles) return true;
  if (row.kind == Kind::kFromNibbleTiles) return cursors.bits[source] == 0;
  return cursors.addresses[target] % kLaneBytes == 0 && cursors.bits[target] == 0;
}

// Copies that many blocks. `next_source` is that of the block after them.
inline void stream_tile_row(const Recipe& recipe, Cursors cursors, std::int64_t count,
                            Address next_source, const Workspace& workspace) {
  const TileRow& row = recipe.tile_row;
  const Program& program = *recipe.program;
  const Copy& copy = program.copy_of(program.strips_of(*recipe.band)[0]);
  const Loop* const loops = program.loops_of(copy);
  const StreamKernels& streams = *workspace.policy.streams;
  const std::size_t target_cursor = Cursors::target(0, *recipe.band);
  const Address source = cursors.addresses[Cursors::source(0)];
  const Address target = cursors.addresses[target_cursor];
  const auto loop = [&](std::size_t i, std::int64_t times = 1) {
    return Loop{recipe.counts[i] * times, loops[i].source_stride, loops[i].target_stride};
  };
  switch (row.kind) {
    case TileRow::Kind::kFromTiles:
      return row.stream({row.offsets,
                         {recipe.ranges, recipe.range_count},
                         count,
                         source,
                         target,
                         next_source,
                         workspace.assembled,
                         workspace.seams});
    case TileRow::Kind::kToFaces: {
      const FaceStream stream = copy.operation == Operation::kConvert
                                    ? program.list.converter.streams->stream_faces
                                    : streams.stream_faces;
      return stream({loop(0), loop(1), loop(3, count), loop(2), source, target,
                     program.engine.tuning.face_ahead_bytes});
    }
    case TileRow::Kind::kFromNibbleTiles:
      return streams.stream_nibble_rows({target, cursors.bits[target_cursor],
                                         loops[1].target_stride, source, row.target_step_bytes,
                                         count, workspace.assembled});
    case TileRow::Kind::kToNibbleTiles:
      return streams.stream_nibble_tiles({source, cursors.bits[Cursors::source(0)],
                                          loops[0].source_stride, target, row.source_step_bytes,
                                          count, nullptr});
    case TileRow::Kind::kNone:
      break;
  }
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
