// The device at each position of a tile grid, as a list or in XLA's compact iota form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>

#include "shardmath/detail/notations/xla/iota_axes.hpp"
#include "shardmath/detail/support/checks.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Bounds a list of tile dims or iota dims: 62 dims of size 2 already make 2^62 devices.
inline constexpr std::size_t kMaxGridDims = 64;

// The product of a grid's dims. `what` names them in the message.
inline Result<std::int64_t> grid_size(DimsView dims, const char* what) {
  if (dims.size() > kMaxGridDims) {
    return fail(ErrorCode::kLimitExceeded, dims.size(), " ", what, " are more than the limit of ",
                kMaxGridDims);
  }
  std::int64_t size = 1;
  for (const std::int64_t extent : dims) {
    if (extent <= 0) return invalid(what, " ", dims, " must be positive");
    size = checked_multiply(size, extent);
  }
  if (size != kOverflow) return size;
  return fail(ErrorCode::kLimitExceeded, what, " ", dims, " make more than 2^62 devices");
}

// The positions in `devices`, by ascending id. Takes linear time where the ids are 0..n-1.
SHARDMATH_DETAIL_NOINLINE inline Vector<std::uint32_t> positions_by_device(
    Span<std::int64_t> devices) {
  constexpr std::uint32_t kFree = UINT32_MAX;
  Vector<std::uint32_t> positions(devices.size(), kFree);
  for (std::uint32_t position = 0; position < devices.size(); ++position) {
    const std::int64_t id = devices[position];
    if (id < 0 || id >= to_int64(devices.size()) || positions[to_size(id)] != kFree) {
      std::iota(positions.begin(), positions.end(), 0U);
      sort_by(positions.data(), positions.size(),
              [&](std::uint32_t a, std::uint32_t b) { return devices[a] < devices[b]; });
      break;
    }
    positions[to_size(id)] = position;
  }
  return positions;
}

inline Result<void> check_device_ids(Span<std::int64_t> devices) {
  SHARDMATH_TRY(check_shard_count(to_int64(devices.size())));
  std::int64_t previous = -1;
  for (const std::uint32_t position : positions_by_device(devices)) {
    const std::int64_t id = devices[position];
    if (id < 0) return invalid("device id ", id, " is negative");
    if (id == previous) return invalid("device ", id, " is listed twice");
    previous = id;
  }
  return {};
}

class DeviceOrder {
 public:
  DeviceOrder() = default;
  SHARDMATH_DETAIL_OUT_OF_LINE_COPIES(DeviceOrder);

  // For a list that is not empty and passes check_device_ids.
  static DeviceOrder of_list(Vector<std::int64_t> devices) {
    DeviceOrder order;
    order.size_ = to_int64(devices.size());
    order.list_ = std::move(devices);
    return order;
  }

  // Drops the axes of extent 1 and fuses neighbours, which leaves one spelling for each order.
  SHARDMATH_DETAIL_NOINLINE static DeviceOrder of_axes(IotaAxes axes) {
    DeviceOrder order;
    std::size_t kept = 0;
    for (const IotaAxis axis : axes) {
      if (axis.extent == 1) continue;
      order.size_ *= axis.extent;
      if (kept > 0 && axes[kept - 1].stride == axis.extent * axis.stride) {
        axes[kept - 1] = {axes[kept - 1].extent * axis.extent, axis.stride};
      } else {
        axes[kept++] = axis;
      }
    }
    axes.resize(kept);
    order.axes_ = std::move(axes);
    return order;
  }

  static Result<DeviceOrder> of_iota(DimsView reshape_dims, DimsView permutation) {
    SHARDMATH_TRY(grid_size(reshape_dims, "iota dims"));
    if (!permutation.empty() && permutation.size() != reshape_dims.size()) {
      return invalid("a transpose of ", permutation.size(), " dims does not fit iota dims ",
                     reshape_dims);
    }
    std::uint64_t seen = 0;
    for (const std::int64_t dim : permutation) {
      if (dim < 0 || dim >= to_int64(permutation.size()) || (seen >> dim & 1U) != 0) {
        return invalid("the transpose ", permutation, " must name each of the iota dims ",
                       reshape_dims, " once, counting from 0");
      }
      seen |= std::uint64_t{1} << dim;
    }
    return of_axes(transposed_axes(reshape_dims, permutation));
  }

  std::int64_t size() const { return size_; }
  bool is_iota() const { return list_.empty(); }
  const IotaAxes& axes() const { return axes_; }
  Span<std::int64_t> list() const { return list_; }

  std::int64_t at(std::int64_t position) const {
    if (!is_iota()) return list_[to_size(position)];
    std::int64_t device = 0;
    for (std::size_t axis = axes_.size(); axis-- > 0;) {
      device += position % axes_[axis].extent * axes_[axis].stride;
      position /= axes_[axis].extent;
    }
    return device;
  }

  std::int64_t highest_id() const {
    std::int64_t highest = size_ - 1;
    for (const std::int64_t id : list_) highest = larger(highest, id);
    return highest;
  }

  // For at most kMaxShards devices.
  SHARDMATH_DETAIL_NOINLINE Vector<std::int64_t> expanded() const {
    if (!is_iota()) return list_;
    Vector<std::int64_t> devices(to_size(size_));
    std::size_t filled = 1;
    for (std::size_t axis = axes_.size(); axis-- > 0;) {
      const std::size_t block = filled;
      for (const std::size_t end = block * to_size(axes_[axis].extent); filled < end; ++filled) {
        devices[filled] = devices[filled - block] + axes_[axis].stride;
      }
    }
    return devices;
  }

  // The entries of `devices` at the positions that this order names.
  DeviceOrder pick_from(Span<std::int64_t> devices) const {
    Vector<std::int64_t> picked = expanded();
    for (std::int64_t& entry : picked) entry = devices[to_size(entry)];
    return of_list(std::move(picked));
  }

  // Transposes the positions, seen as a row-major grid of `dims`.
  Result<void> transpose(DimsView dims, DimsView permutation) {
    const DeviceOrder old_positions = of_axes(transposed_axes(dims, permutation));
    if (old_positions.axes_.size() <= 1) return {};
    if (is_iota() && transpose_iota(dims, permutation)) return {};
    SHARDMATH_TRY(become_list());
    *this = old_positions.pick_from(list_);
    return {};
  }

  // Sorts by id each run of `group_size` positions.
  Result<void> sort_groups(std::int64_t group_size) {
    if (is_iota() && (axes_.size() <= 1 || sort_iota_groups(group_size))) return {};
    SHARDMATH_TRY(become_list());
    for (std::int64_t first = 0; first < size_; first += group_size) {
      sort_ascending(list_.data() + first, to_size(group_size));
    }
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
  Result<void> become_list() {
    SHARDMATH_TRY(check_shard_count(size_));
    if (is_iota()) *this = of_list(expanded());
    return {};
  }

  bool transpose_iota(DimsView dims, DimsView permutation) {
    IotaAxes rest = axes_;
    IotaAxes taken;
    std::size_t ends[kMaxGridDims + 1] = {};  // in `taken`, of each dim's axes
    for (std::size_t dim = dims.size(); dim-- > 0;) {
      if (!take_minor_axes(rest, dims[dim], taken)) return false;
      ends[dim] = taken.size();
    }
    for (const std::int64_t dim : permutation) {
      for (std::size_t i = ends[dim]; i-- > ends[dim + 1];) rest.push_back(taken[i]);
    }
    *this = of_axes(std::move(rest));
    return true;
  }

  bool sort_iota_groups(std::int64_t group_size) {
    IotaAxes axes = axes_;
    IotaAxes group;
    if (!take_minor_axes(axes, group_size, group)) return false;
    const std::size_t first = axes.size();
    axes.resize(first + group.size());
    for (const IotaAxis axis : group) axes[first + original_dim(group, axis)] = axis;
    *this = of_axes(std::move(axes));
    return true;
  }

  std::int64_t size_ = 1;
  IotaAxes axes_;
  Vector<std::int64_t> list_;  // empty for an iota
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
