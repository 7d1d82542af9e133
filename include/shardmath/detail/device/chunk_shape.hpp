// SPDX-License-Identifier: Apache-2.0
// Chooses the box that one step should move.
//
// A step should be long on both sides: in the leading buffers for few requests, and in the others
// for few requests again, or for whole cache lines. So the box starts as one tile, and doubles
// along whichever dim brings the two sides closer to their goals. To gather f32 [4096,64] from four
// column shards, with requests of 16 KiB and a host that wants 1 KiB:
//
//   [1,1] ... [1,16]   a shard's row     [4,64]     1 KiB of the host
//   [256,64]           16 KiB of each shard. It is wider than one, so all four share their steps.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/device/chunk.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// One side's buffer, and the run that a step should have in it.
class RunGoal {
 public:
  // `extent` is the part of the buffer that counts. A run includes gaps up to `free_gap_bytes`.
  RunGoal(const Addressing& buffer, DimsView extent, std::int64_t wanted_bytes,
          std::int64_t free_gap_bytes)
      : buffer_(buffer),
        order_(memory_order(buffer)),
        extent_(extent),
        wanted_(wanted_bytes * units_per_byte(buffer.slot)),
        free_gap_(free_gap_bytes * units_per_byte(buffer.slot)),
        granule_size_(buffer.slot.size() * buffer.capacity(buffer.rank)) {
    for (std::size_t dim = 0; dim < buffer.rank; ++dim) {
      granules_.push_back(buffer.granule(dim));
      granule_size_ *= smaller(granules_[dim], extent[dim]);
    }
  }

  // How many times longer the run of a shape should be, and the dim that would lengthen it.
  struct Shortfall {
    std::int64_t factor = 1;
    std::size_t dim = 0;
  };

  SHARDMATH_DETAIL_NOINLINE Shortfall shortfall(DimsView shape) const {
    std::int64_t size = granule_size_;
    for (const std::int64_t next : order_) {
      const std::size_t dim = to_size(next);
      const std::int64_t granule = granules_[dim];
      if (extent_[dim] <= granule) continue;
      const std::int64_t stride = outer_stride(buffer_, dim);
      if (stride - size <= free_gap_) size = larger(size, stride);
      size = checked_multiply(size, ceil_div(smaller(shape[dim], extent_[dim]), granule));
      if (size == kOverflow || size >= wanted_) break;
      if (shape[dim] < extent_[dim]) return {ceil_div(wanted_, size), dim};
    }
    return {};
  }

  DimsView granules() const { return granules_; }

 private:
  const Addressing& buffer_;
  Dims order_;
  Dims extent_;
  std::int64_t wanted_;
  std::int64_t free_gap_;
  std::int64_t granule_size_;  // in units: one outermost tile or page, as far as it counts
  Dims granules_;
};

struct ShapeLimits {
  Dims least;  // if that fits
  Dims most;
  std::int64_t most_elements;
};

// Lengthens a dim to `wanted`, or as far as the limits allow, in whole granules. False if it can't.
inline bool grow(ChunkShape& shape, std::size_t dim, std::int64_t wanted,
                 const ShapeLimits& limits) {
  const std::int64_t before = shape.extent[dim];
  const std::int64_t granule = shape.granule[dim];
  const std::int64_t room = limits.most_elements / (element_count(shape.extent) / before);
  const std::int64_t extent = round_up(smaller(wanted, limits.most[dim]), granule);
  shape.extent[dim] = larger(before, smaller(extent, room / granule * granule));
  return shape.extent[dim] > before;
}

// The first goal is the leading side's.
SHARDMATH_DETAIL_NOINLINE inline ChunkShape choose_shape(Span<const RunGoal*> goals,
                                                         const ShapeLimits& limits) {
  const std::size_t rank = limits.most.size();
  ChunkShape shape{goals[0]->granules(), goals[0]->granules()};
  // The other side's tiles and pages are kept whole too, if they fit.
  for (std::size_t dim = 0; dim < rank; ++dim) {
    const std::int64_t granule = goals.back()->granules()[dim];
    grow(shape, dim, granule, limits);
    if (shape.extent[dim] == granule) shape.granule[dim] = granule;
  }
  for (std::size_t dim = 0; dim < rank; ++dim) grow(shape, dim, limits.least[dim], limits);

  for (;;) {
    std::size_t best_dim = 0;
    std::int64_t best_extent = 0;
    std::int64_t least_shortfall = INT64_MAX;
    for (const RunGoal* const goal : goals) {
      const auto [factor, dim] = goal->shortfall(shape.extent);
      if (factor == 1) continue;
      const std::int64_t before = shape.extent[dim];
      if (!grow(shape, dim, 2 * before, limits)) continue;
      std::int64_t shortfall = 0;
      for (const RunGoal* const each : goals) shortfall += each->shortfall(shape.extent).factor;
      if (shortfall < least_shortfall) {
        least_shortfall = shortfall;
        best_dim = dim;
        best_extent = shape.extent[dim];
      }
      shape.extent[dim] = before;
    }
    if (best_extent == 0) return shape;
    shape.extent[best_dim] = best_extent;
  }
}

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
