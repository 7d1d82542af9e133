// The runner's unit of work, and the contiguous ranges that it lies in.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/copy/plan/program.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// A place in memory. `bit` is 0 unless the elements there are packed.
struct Position {
  std::byte* byte;
  std::int64_t bit;

  static Position of(const std::byte* start, std::int64_t offset, bool is_packed) {
    std::byte* const first = const_cast<std::byte*>(start);
    return is_packed ? Position{first + (offset >> 3), offset & 7} : Position{first + offset, 0};
  }
  Position moved(std::int64_t units, bool is_packed) const {
    return of(byte, bit + units, is_packed);
  }
};

// One strip's part of a block.
struct BlockStrip {
  const Copy* copy;
  const Loop* loops;
  Position source;
  Position target;
  std::int64_t run_elements;  // the copy's, or those of one slice of a long run
  bool follows_in_source;
  bool follows_in_target;
};

struct Block {
  const Program* program = nullptr;
  const Band* band = nullptr;
  BlockStrip* strips = nullptr;
  std::size_t strip_count = 0;
  std::int64_t counts[kBlockLoops] = {1, 1, 1, 1};
  std::size_t first_seam = 0;
};

// One side of a strip's part of a block.
struct Strides {
  std::int64_t of[kBlockLoops] = {};
};

inline Strides strides_of(const Block& block, const BlockStrip& strip, std::int64_t Loop::*side) {
  Strides strides;
  for (std::size_t i = 0; i < block.band->block_loop_count; ++i)
    strides.of[i] = strip.loops[i].*side;
  return strides;
}

// What is left of a block's loops once those that only lengthen a range are taken into it.
struct Ranges {
  std::int64_t size;  // in units
  std::size_t loop_count = 0;
  Loop loops[kBlockLoops];  // with the strides of this side as source_stride

  const Loop& rows() const { return loops[0]; }

  // Calls visit(offset) for the first range of each set of rows().
  template <class Visit>
  void for_each_rows(Visit visit) const {
    if (loop_count <= 1) return visit(0);
    for (std::int64_t k = 0; k < (loop_count > 3 ? loops[3].count : 1); ++k) {
      for (std::int64_t j = 0; j < (loop_count > 2 ? loops[2].count : 1); ++j) {
        const std::int64_t offset = (loop_count > 3 ? k * loops[3].source_stride : 0) +
                                    (loop_count > 2 ? j * loops[2].source_stride : 0);
        for (std::int64_t i = 0; i < loops[1].count; ++i)
          visit(offset + i * loops[1].source_stride);
      }
    }
  }
};

// `order` lists the loops from this side's fastest up. With a `slack`, a range may include gaps
// shorter than that.
inline Ranges find_ranges(const Block& block, const Loop* loops, std::int64_t Loop::*side,
                          const std::uint8_t* order, std::int64_t run_size,
                          std::int64_t slack = 0) {
  Ranges ranges;
  ranges.size = run_size;
  ranges.loops[0] = {1, 0, 0};
  for (std::size_t i = 0; i < block.band->block_loop_count; ++i) {
    const std::int64_t count = block.counts[order[i]];
    const std::int64_t stride = loops[order[i]].*side;
    if (count == 1) continue;
    const bool lengthens =
        slack > 0 ? stride >= 0 && stride < ranges.size + slack : stride == ranges.size;
    if (ranges.loop_count == 0 && lengthens) {
      ranges.size += (count - 1) * stride;
    } else {
      ranges.loops[ranges.loop_count++] = {count, stride, 0};
    }
  }
  return ranges;
}

inline constexpr std::uint8_t kTargetOrder[kBlockLoops] = {0, 1, 2, 3};

// The strides of a block that is laid out with no gaps, in that order.
inline Strides dense_strides(const Block& block, const std::uint8_t* order, std::int64_t run_size) {
  Strides strides;
  for (std::size_t i = 0; i < kBlockLoops; ++i) {
    strides.of[order[i]] = run_size;
    run_size *= block.counts[order[i]];
  }
  return strides;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
