// SPDX-License-Identifier: Apache-2.0
// The layout of a tile grid that a DeviceOrder fills.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/layout/grid_layout.hpp"
#include "shardmath/detail/notations/xla/device_order.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Gives the slots of an iota's devices 0, 1, 2, ... with no division: an odometer runs over the
// axes as they stood before the transpose, and each wheel knows how far it moves the position.
class IotaSlots {
 public:
  // For at most kMaxShards devices.
  IotaSlots(const IotaAxes& axes, std::int64_t copies_per_tile) : copies_(copies_per_tile) {
    const std::size_t count = axes.size();
    std::int64_t position_stride = 1;
    for (std::size_t axis = count; axis-- > 0;) {
      wheels_[count - 1 - original_dim(axes, axes[axis])] = {axes[axis].extent, 0, position_stride,
                                                             0};
      position_stride *= axes[axis].extent;
    }
    std::int64_t rewind = 0;  // what the faster wheels take back when they wrap
    for (std::size_t i = 0; i < count; ++i) {
      Wheel& wheel = wheels_[i];
      const std::int64_t step = wheel.tile_step - rewind;
      rewind += wheel.tile_step * (wheel.extent - 1);
      wheel.tile_step = step / copies_ - (step % copies_ < 0 ? 1 : 0);
      wheel.copy_step = step - wheel.tile_step * copies_;
    }
    wheels_[count] = {};
  }

  GridSlot next() {
    const GridSlot slot{device_++, tile_, copy_, copy_};
    Wheel* wheel = wheels_;
    for (; ++wheel->index == wheel->extent; ++wheel) wheel->index = 0;
    move(*wheel);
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

  Wheel wheels_[kMaxWheels + 1];  // the fastest first, and then one that never wraps
  std::int64_t copies_;
  std::int64_t device_ = 0;
  std::int64_t tile_ = 0;
  std::int64_t copy_ = 0;
};

// The tiles_per_dim of a tensor that is not cut, for a rank up to kMaxRank.
inline DimsView uncut_tiles(std::size_t rank) {
  static constexpr std::int64_t kOnes[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  static_assert(std::size(kOnes) >= kMaxRank);
  return {kOnes, rank};
}

// Devices fill the grid row-major, and the copies of a tile are neighbours. Every run of
// `replicas` copies is numbered from 0. Shards come in ascending device id.
SHARDMATH_DETAIL_NOINLINE inline Layout layout_of_order(DimsView shape, DimsView tiles_per_dim,
                                                        const DeviceOrder& order,
                                                        std::int64_t replicas, ShardValues values) {
  const std::int64_t copies = order.size() / element_count(tiles_per_dim);
  IotaSlots odometer(order.axes(), copies);
  const Span<std::int64_t> list = order.list();
  const std::uint32_t* next_position = order.listed_positions().data();
  const auto next_listed = [&, group = static_cast<std::uint32_t>(copies)] {
    const std::uint32_t position = *next_position++;
    return GridSlot{list[position], position / group, position % group, position % group};
  };
  // One loop serves both forms, since each would be a kilobyte of code.
  return make_grid_layout(shape, tiles_per_dim, copies, values, [&] {
    GridSlot slot = list.empty() ? odometer.next() : next_listed();
    if (replicas != copies) slot.replica %= replicas;
    return slot;
  });
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
