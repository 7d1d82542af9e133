// SPDX-License-Identifier: Apache-2.0
// The layout of a tensor that is known by its shards' shapes: PyTorch/XLA's from_cpu_shards.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "shardmath/detail/layout/layout_builder.hpp"
#include "shardmath/detail/notations/xla/sharding_fit.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/xla/torch_xla.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// The given shards, each with its place in the tile grid.
class CpuShards {
 public:
  static Result<CpuShards> make(const Sharding& sharding, ShardShapes shapes,
                                std::int64_t device_count, const CpuShardOptions& options) {
    if (shapes.empty()) return invalid("no shards were given");
    SHARDMATH_TRY(check_shape(shapes[0], "shard 0's shape"));
    std::size_t rank = options.global_shape ? options.global_shape->size() : shapes[0].size();
    if (sharding.kind() == ShardingKind::kTiled) rank = sharding.tiles_per_dim().size();
    if (options.global_shape) {
      SHARDMATH_TRY(check_shape(*options.global_shape, "the global shape"));
      SHARDMATH_TRY(check_rank("the global shape", *options.global_shape, rank));
    }
    SHARDMATH_ASSIGN_OR_RETURN(const DimsView tiles, tiles_for_rank(sharding, rank));
    // With one element in each tile, a shard's offset is its tile's coordinates.
    SHARDMATH_ASSIGN_OR_RETURN(Layout grid, make_layout(sharding, tiles, device_count));
    CpuShards shards(std::move(grid), shapes, options.padded);
    SHARDMATH_TRY(shards.find_slots(options.local_devices));
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      if (shapes[i].size() == rank && check_shape(shapes[i]).ok()) continue;
      SHARDMATH_TRY(check_shape(shapes[i], shards.name_of(i) + "'s shape"));
      SHARDMATH_TRY(check_rank(shards.name_of(i) + "'s shape", shapes[i], rank));
    }
    return shards;
  }

  Result<ShapeRange> infer_range() const {
    ShapeRange range;
    for (std::size_t dim = 0; dim < grid_.rank(); ++dim) {
      SHARDMATH_ASSIGN_OR_RETURN(const Sizes sizes, infer_sizes(dim));
      range.smallest.push_back(sizes.smallest);
      range.largest.push_back(sizes.largest);
    }
    SHARDMATH_TRY(check_shape(range.largest, "the inferred shape"));
    return range;
  }

  // For a shape of the right rank that passes check_shape.
  Result<void> check_fit(DimsView global_shape) const {
    const TileGrid<CeilSplit> grid(global_shape, grid_.shape());
    for (std::size_t i = 0; i < shapes_.size(); ++i) {
      const Dims wanted = padded_ ? grid.padded_shape() : grid.box(grid.tile_at(tile_of(i))).extent;
      if (DimsView(shapes_[i]) == wanted) continue;
      return invalid(name_of(i), " has shape ", shapes_[i], ", but global shape ", global_shape,
                     " needs the ", padded_ ? "padded" : "unpadded", " shape ", wanted);
    }
    return {};
  }

 private:
  struct Sizes {
    std::int64_t smallest;
    std::int64_t largest;
  };

  CpuShards(Layout grid, ShardShapes shapes, bool padded)
      : grid_(std::move(grid)), shapes_(shapes), padded_(padded) {}

  static Result<void> check_rank(std::string_view what, DimsView shape, std::size_t rank) {
    if (shape.size() == rank) return {};
    return invalid(what, " ", shape, " has rank ", shape.size(), ", but rank ", rank, " is needed");
  }

  Result<void> find_slots(Span<std::int64_t> local_devices) {
    const Span<Shard> all = grid_.shards();
    const std::size_t wanted = local_devices.empty() ? all.size() : local_devices.size();
    if (shapes_.size() != wanted) {
      return invalid(shapes_.size(), " shards were given for ", wanted,
                     local_devices.empty() ? " devices" : " local devices");
    }
    SHARDMATH_TRY(check_device_ids(local_devices));
    for (std::size_t i = 0; i < wanted; ++i) {
      const std::int64_t device = local_devices.empty() ? all[i].device : local_devices[i];
      const Shard* slot = std::partition_point(
          all.begin(), all.end(), [&](const Shard& shard) { return shard.device < device; });
      if (slot == all.end() || slot->device != device) {
        return invalid("shard ", i, " is on device ", device, ", which the sharding does not use");
      }
      slots_.push_back(slot);
    }
    return {};
  }

  DimsView tile_of(std::size_t shard) const { return slots_[shard]->box.offset; }
  std::string name_of(std::size_t shard) const {
    return concat("shard ", shard, " (device ", slots_[shard]->device, ")");
  }

  // A shard that has the full buffer extent along `dim`. Of unpadded shards, that is certain only
  // for one in the first tile, or in a tile before another that holds data.
  std::optional<std::size_t> full_shard(std::size_t dim) const {
    if (padded_) return 0;
    std::size_t first = 0;
    std::int64_t last_filled_tile = 0;
    for (std::size_t i = 0; i < shapes_.size(); ++i) {
      if (tile_of(i)[dim] < tile_of(first)[dim]) first = i;
      if (shapes_[i][dim] > 0) last_filled_tile = larger(last_filled_tile, tile_of(i)[dim]);
    }
    const std::int64_t first_tile = tile_of(first)[dim];
    if (first_tile == 0 || first_tile < last_filled_tile) return first;
    return std::nullopt;
  }

  Result<Sizes> infer_sizes(std::size_t dim) const {
    const std::optional<std::size_t> full = full_shard(dim);
    if (!full) {
      return invalid("the size of dim ", dim, " is ambiguous, since no given shard is known to be ",
                     "a full tile: pass the global shape");
    }
    const std::int64_t block = shapes_[*full][dim];
    const std::int64_t tiles = grid_.shape()[dim];
    if (checked_multiply(block, tiles) == kOverflow) {
      return fail(ErrorCode::kLimitExceeded, tiles, " tiles of ", block,
                  " are more than 2^62 elements");
    }
    Sizes sizes{larger<std::int64_t>(0, (block - 1) * tiles + 1), block * tiles};
    for (std::size_t i = 0; i < shapes_.size(); ++i) {
      const std::int64_t extent = shapes_[i][dim];
      const bool can_fit = padded_ ? extent == block : extent <= block;
      if (can_fit && !padded_) {
        const std::int64_t end = tile_of(i)[dim] * block + extent;
        if (extent > 0) sizes.smallest = larger(sizes.smallest, end);
        if (extent < block) sizes.largest = smaller(sizes.largest, end);
      }
      if (can_fit && sizes.smallest <= sizes.largest) continue;
      return invalid(
          name_of(i), " has shape ", shapes_[i], ", which along dim ", dim,
          padded_ ? " is not the padded shape " : " fits no ceil split beside the shape ",
          shapes_[*full], " of ", name_of(*full), padded_ ? "" : " and the others");
    }
    return sizes;
  }

  Layout grid_;
  ShardShapes shapes_;
  bool padded_;
  Vector<const Shard*> slots_;  // in grid_, for each given shard
};

inline Result<Layout> without_padding(const Layout& layout) {
  LayoutBuilder builder(layout.shape());
  for (const Shard& shard : layout.shards()) {
    builder.add_shard(shard.device, shard.placement, shard.box);
  }
  return std::move(builder).build(layout.values());
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<ShapeRange> global_shape_range(const Sharding& sharding,
                                                           ShardShapes shard_shapes,
                                                           std::int64_t device_count,
                                                           const CpuShardOptions& options) {
  SHARDMATH_ASSIGN_OR_RETURN(
      const auto shards, detail::CpuShards::make(sharding, shard_shapes, device_count, options));
  if (options.global_shape) {
    SHARDMATH_TRY(shards.check_fit(*options.global_shape));
    return ShapeRange{DimsView(*options.global_shape), DimsView(*options.global_shape)};
  }
  if (sharding.kind() == ShardingKind::kUnknown && device_count > 1) {
    return detail::invalid("the global shape is ambiguous: under {unknown}, shards of shape ",
                           shard_shapes[0], " may be copies, or parts of a tensor up to ",
                           device_count,
                           " times as large; pass their real sharding, or "
                           "global_shape if they are copies");
  }
  return shards.infer_range();
}

SHARDMATH_DETAIL_API Result<Layout> layout_from_cpu_shards(const Sharding& sharding,
                                                           ShardShapes shard_shapes,
                                                           std::int64_t device_count,
                                                           const CpuShardOptions& options) {
  SHARDMATH_ASSIGN_OR_RETURN(const ShapeRange range,
                             global_shape_range(sharding, shard_shapes, device_count, options));
  if (!range.is_exact() && !(options.padded && options.shards_are_all_data)) {
    return detail::invalid("the global shape is ambiguous: these shards fit any from ",
                           range.smallest, " to ", range.largest,
                           options.padded
                               ? ", since they may end in padding; pass global_shape, or "
                                 "set shards_are_all_data, as PyTorch/XLA assumes"
                               : ", since the last are elsewhere; pass global_shape");
  }
  Result<Layout> layout = make_layout(sharding, range.largest, device_count);
  if (!layout.ok() || options.padded) return layout;
  return detail::without_padding(*layout);
}

SHARDMATH_NAMESPACE_END
