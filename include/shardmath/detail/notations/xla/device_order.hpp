// SPDX-License-Identifier: Apache-2.0
// The device at each position of a tile grid, as a list or in XLA's compact iota form.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "shardmath/detail/notations/xla/device_checks.hpp"
#include "shardmath/detail/notations/xla/iota_axes.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

class DeviceOrder {
 public:
  DeviceOrder() = default;
  SHARDMATH_DETAIL_OUT_OF_LINE_COPIES(DeviceOrder);

  // For a list that is not empty and passes check_device_ids.
  SHARDMATH_DETAIL_NOINLINE static DeviceOrder of_list(Span<std::int64_t> devices) {
    DeviceOrder order;
    order.size_ = to_int64(devices.size());
    order.list_.assign(devices.begin(), devices.end());
    order.index_list();
    return order;
  }

  SHARDMATH_DETAIL_NOINLINE static DeviceOrder of_axes(IotaAxes axes) {
    DeviceOrder order;
    order.axes_ = std::move(axes);
    fuse_axes(order.axes_);
    for (const IotaAxis axis : order.axes_) order.size_ *= axis.extent;
    return order;
  }

  // For arguments that pass check_iota.
  SHARDMATH_DETAIL_NOINLINE static DeviceOrder of_iota(DimsView reshape_dims,
                                                       DimsView permutation = {}) {
    return of_axes(transposed_axes(reshape_dims, permutation));
  }

  std::int64_t size() const { return size_; }
  bool is_iota() const { return list_.empty(); }
  const IotaAxes& axes() const { return axes_; }
  Span<std::int64_t> list() const { return list_; }
  // The positions in list(), by ascending id.
  Span<std::uint32_t> listed_positions() const { return positions_; }

  std::int64_t at(std::int64_t position) const {
    if (!is_iota()) return list_[to_size(position)];
    std::int64_t device = 0;
    for (std::size_t axis = axes_.size(); axis-- > 0;) {
      device += position % axes_[axis].extent * axes_[axis].stride;
      position /= axes_[axis].extent;
    }
    return device;
  }

  // None if the order lacks this device, whose id is not negative.
  std::optional<std::int64_t> position_of(std::int64_t device) const {
    if (device > highest_id()) return std::nullopt;
    if (is_iota()) {
      std::int64_t position = 0;
      for (const IotaAxis axis : axes_) {
        position = position * axis.extent + device / axis.stride % axis.extent;
      }
      return position;
    }
    const std::uint32_t position = *std::partition_point(
        positions_.begin(), positions_.end(), [&](std::uint32_t at) { return list_[at] < device; });
    if (list_[position] != device) return std::nullopt;
    return position;
  }

  std::int64_t highest_id() const { return is_iota() ? size_ - 1 : list_[positions_.back()]; }

  // Lists an iota's devices. For at most kMaxShards.
  void expand() {
    fill_list();
    index_list();
  }

  // Takes the numbers for positions in `devices`, and replaces each by the entry there.
  SHARDMATH_DETAIL_NOINLINE void pick_from(Span<std::int64_t> devices) {
    fill_list();
    for (std::int64_t& entry : list_) entry = devices[to_size(entry)];
    index_list();
  }

  // Transposes the positions, seen as a row-major grid of `dims`.
  SHARDMATH_DETAIL_COLD Result<void> transpose(DimsView dims, DimsView permutation) {
    DeviceOrder moved = of_iota(dims, permutation);
    if (moved.axes_.size() <= 1) return {};
    if (is_iota() && transpose_axes(axes_, dims, permutation)) return {};
    SHARDMATH_TRY(check_shard_count(size_));
    fill_list();
    moved.pick_from(list_);
    *this = std::move(moved);
    return {};
  }

  // Sorts by id each run of `group_size` positions.
  SHARDMATH_DETAIL_NOINLINE Result<void> sort_groups(std::int64_t group_size) {
    if (is_iota() && (axes_.size() <= 1 || sort_minor_axes(axes_, group_size))) return {};
    SHARDMATH_TRY(check_shard_count(size_));
    fill_list();
    for (std::int64_t first = 0; first < size_; first += group_size) {
      sort_ascending(list_.data() + first, to_size(group_size));
    }
    index_list();
    return {};
  }

  friend bool operator==(const DeviceOrder& a, const DeviceOrder& b) {
    if (a.is_iota() && b.is_iota()) return a.axes_ == b.axes_;
    if (a.size_ != b.size_) return false;
    for (std::int64_t position = 0; position < a.size_; ++position) {
      if (a.at(position) != b.at(position)) return false;
    }
    return true;
  }

 private:
  SHARDMATH_DETAIL_NOINLINE void fill_list() {
    if (!is_iota()) return;
    list_.resize(to_size(size_));
    std::int64_t* const devices = list_.data();
    std::size_t filled = 1;
    for (; !axes_.empty(); axes_.pop_back()) {
      const IotaAxis axis = axes_.back();
      const std::size_t block = filled;
      for (const std::size_t end = block * to_size(axis.extent); filled < end; ++filled) {
        devices[filled] = devices[filled - block] + axis.stride;
      }
    }
  }

  // Follows each change of the list.
  void index_list() { positions_ = positions_by_device(list_); }

  std::int64_t size_ = 1;
  IotaAxes axes_;              // fused; empty for a list
  Vector<std::int64_t> list_;  // empty for an iota
  Vector<std::uint32_t> positions_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
