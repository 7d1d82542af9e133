#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/layout/grid_layout.hpp"
#include "shardmath/detail/notations/xla/sharding.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Gives the slots of an iota's devices 0, 1, 2, ... with no division: an odometer runs over the
// axes as they stood before the transpose, and each wheel knows how far it moves the position.
class IotaSlots {
 public:
  // For at most kMaxShards devices.
  IotaSlots(const IotaAxes& axes, std::int64_t copies_per_tile)
      : wheel_count_(axes.size()), copies_(copies_per_tile) {
    std::int64_t position_stride = 1;
    for (std::size_t axis = axes.size(); axis-- > 0;) {
      wheels_[original_dim(axes, axes[axis])] = {axes[axis].extent, 0, position_stride, 0};
      position_stride *= axes[axis].extent;
    }
    std::int64_t rewind = 0;  // what the faster wheels take back when they wrap
    for (std::size_t i = wheel_count_; i-- > 0;) {
      Wheel& wheel = wheels_[i];
      const std::int64_t step = wheel.tile_step - rewind;
      rewind += wheel.tile_step * (wheel.extent - 1);
      wheel.tile_step = step / copies_ - (step % copies_ < 0 ? 1 : 0);
      wheel.copy_step = step - wheel.tile_step * copies_;
    }
  }

  GridSlot next() {
    const GridSlot slot{device_++, tile_, copy_, copy_};
    for (std::size_t i = wheel_count_; i-- > 0;) {
      Wheel& wheel = wheels_[i];
      if (++wheel.index < wheel.extent) {
        move(wheel);
        break;
      }
      wheel.index = 0;
    }
    return slot;
  }

 private:
  struct Wheel {
    std::int64_t extent;
    std::int64_t index;
    std::int64_t tile_step;
    std::int64_t copy_step;  // in [0, copies)
  };

  void move(const Wheel& wheel) {
    tile_ += wheel.tile_step;
    copy_ += wheel.copy_step;
    if (copy_ < copies_) return;
    copy_ -= copies_;
    ++tile_;
  }

  static constexpr std::size_t kMaxWheels = 22;
  static_assert(kMaxShards >> kMaxWheels == 1);

  Wheel wheels_[kMaxWheels];
  std::size_t wheel_count_;
  std::int64_t copies_;
  std::int64_t device_ = 0;
  std::int64_t tile_ = 0;
  std::int64_t copy_ = 0;
};

// Devices fill the grid row-major, and the copies of a tile are neighbours. Every run of
// `replicas` copies is numbered from 0. Shards come in ascending device id.
inline Layout layout_of_order(const TileGrid<CeilSplit>& grid, const DeviceOrder& order,
                              std::int64_t replicas, ShardValues values) {
  const std::int64_t copies = order.size() / grid.tile_count();
  const auto numbered = [&](GridSlot slot) {
    if (replicas != copies) slot.replica %= replicas;
    return slot;
  };
  if (order.is_iota()) {
    IotaSlots odometer(order.axes(), copies);
    return make_grid_layout(grid, copies, values, [&] { return numbered(odometer.next()); });
  }
  const Vector<std::uint32_t> positions = positions_by_device(order.list());
  const auto group = static_cast<std::uint32_t>(copies);
  std::size_t shard = 0;
  return make_grid_layout(grid, copies, values, [&] {
    const std::uint32_t position = positions[shard++];
    return numbered({order.list()[position], position / group, position % group, position % group});
  });
}

inline ShardValues values_of(const Sharding& sharding) {
  const ShardingKind kind =
      sharding.subgroups().empty() ? sharding.kind() : sharding.subgroups()[0];
  if (kind == ShardingKind::kManual) return ShardValues::kManual;
  return kind == ShardingKind::kUnreduced ? ShardValues::kPartialSums : ShardValues::kReplicas;
}

// The tile count along each dim of a tensor of rank `rank`, which is at most kMaxRank.
inline Result<Dims> tiles_for_rank(const Sharding& sharding, std::size_t rank) {
  if (sharding.kind() == ShardingKind::kTuple) {
    return invalid("a tuple of ", sharding.elements().size(), " shardings has no layout: ",
                   sharding.elements().empty() ? "it may have been moved from"
                                               : "lay out each of its elements()");
  }
  if (sharding.kind() != ShardingKind::kTiled) return Dims::filled(rank, 1);
  const DimsView tiles = sharding.tiles_per_dim();
  if (tiles.size() == rank) return Dims(tiles);
  return invalid("the tile grid ", tiles, " has rank ", tiles.size(), ", but the tensor has rank ",
                 rank);
}

inline Result<void> check_device_count(const Sharding& sharding, std::int64_t device_count) {
  if (device_count <= 0) return invalid("the device count ", device_count, " must be positive");
  if (sharding.device_count() == 0) return check_shard_count(device_count);
  SHARDMATH_TRY(check_shard_count(sharding.device_count()));
  const std::int64_t highest = ShardingAccess::order(sharding).highest_id();
  if (highest < device_count) return {};
  return invalid("the sharding names device ", highest, ", but the device count is ", device_count);
}

}  // namespace detail

// One shard for each device that the sharding names, or for each of 0..device_count-1 if it names
// none, in ascending device id. Every buffer has the padded shape: ceil(size / tiles) in each dim.
inline Result<Layout> make_layout(const Sharding& sharding, DimsView shape,
                                  std::int64_t device_count) {
  SHARDMATH_TRY(detail::check_shape(shape));
  const Result<Dims> tiles = detail::tiles_for_rank(sharding, shape.size());
  if (!tiles.ok()) return detail::invalid("shape ", shape, ": ", tiles.error().message());
  SHARDMATH_TRY(detail::check_device_count(sharding, device_count));

  const TileGrid<CeilSplit> grid(shape, *tiles);
  const ShardValues values = detail::values_of(sharding);
  if (sharding.device_count() > 0) {
    return detail::layout_of_order(grid, detail::ShardingAccess::order(sharding),
                                   detail::subgroup_size(sharding, ShardingKind::kReplicated),
                                   values);
  }
  return detail::layout_of_order(grid, detail::DeviceOrder::of_axes({{device_count, 1}}),
                                 values == ShardValues::kReplicas ? device_count : 1, values);
}

SHARDMATH_NAMESPACE_END
