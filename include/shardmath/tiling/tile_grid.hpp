// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/tiling/split.hpp"
#include "shardmath/values/box.hpp"

SHARDMATH_NAMESPACE_BEGIN

// A tensor cut into tiles by one split rule along each dim. Tiles are numbered row-major.
// Capacity is the rank where that is known at compile time; the default fits any rank.
template <class Split, std::size_t Capacity = kMaxRank>
class TileGrid {
 public:
  using Index = BasicDims<Capacity>;

  struct Location {
    std::int64_t tile = 0;
    Index local_index;
  };

  SHARDMATH_HOST_DEVICE constexpr explicit TileGrid(Span<Split> splits) {
    for (const Split& split : splits) add_dim(split);
  }

  // For the rules that take a size and a count: CeilSplit and BalancedSplit.
  SHARDMATH_HOST_DEVICE constexpr TileGrid(DimsView shape, DimsView tiles_per_dim) {
    SHARDMATH_ASSERT(shape.size() == tiles_per_dim.size());
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      add_dim(Split(shape[dim], tiles_per_dim[dim]));
    }
  }

  SHARDMATH_HOST_DEVICE constexpr std::size_t rank() const { return shape_.size(); }
  SHARDMATH_HOST_DEVICE constexpr const Index& shape() const { return shape_; }
  SHARDMATH_HOST_DEVICE constexpr const Index& tiles_per_dim() const { return tiles_per_dim_; }
  SHARDMATH_HOST_DEVICE constexpr const Split& split(std::size_t dim) const { return splits_[dim]; }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t tile_count() const {
    return element_count(tiles_per_dim_);
  }

  SHARDMATH_HOST_DEVICE constexpr Index coordinates(std::int64_t tile) const {
    return unflatten_index<Capacity>(tile, tiles_per_dim_);
  }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t tile_at(DimsView tile_coordinates) const {
    return flatten_index(tile_coordinates, tiles_per_dim_);
  }

  // The tile's real data.
  SHARDMATH_HOST_DEVICE constexpr BasicBox<Capacity> box(std::int64_t tile) const {
    const Index parts = coordinates(tile);
    BasicBox<Capacity> data;
    for (std::size_t dim = 0; dim < rank(); ++dim) {
      const Interval part = splits_[dim].part(parts[dim]);
      data.offset.push_back(part.offset);
      data.extent.push_back(part.extent);
    }
    return data;
  }

  // The smallest shape that holds any tile.
  SHARDMATH_HOST_DEVICE constexpr Index padded_shape() const {
    Index padded;
    for (std::size_t dim = 0; dim < rank(); ++dim) padded.push_back(splits_[dim].padded_extent());
    return padded;
  }

  // How far the tile falls short of padded_shape() in each dim.
  SHARDMATH_HOST_DEVICE constexpr Index padding(std::int64_t tile) const {
    const BasicBox<Capacity> data = box(tile);
    Index missing = padded_shape();
    for (std::size_t dim = 0; dim < rank(); ++dim) missing[dim] -= data.extent[dim];
    return missing;
  }

  // For an index within shape().
  SHARDMATH_HOST_DEVICE constexpr Location locate(DimsView global_index) const {
    Location location;
    for (std::size_t dim = 0; dim < rank(); ++dim) {
      const PartLocation in_dim = splits_[dim].locate(global_index[dim]);
      location.tile = location.tile * tiles_per_dim_[dim] + in_dim.part;
      location.local_index.push_back(in_dim.local_index);
    }
    return location;
  }

 private:
  SHARDMATH_HOST_DEVICE constexpr void add_dim(const Split& split) {
    SHARDMATH_ASSERT(rank() != Capacity);
    shape_.push_back(split.size());
    tiles_per_dim_.push_back(split.part_count());
    splits_[rank() - 1] = split;
  }

  Split splits_[Capacity == 0 ? 1 : Capacity] = {};
  Index shape_;
  Index tiles_per_dim_;
};

SHARDMATH_NAMESPACE_END
